#include "support.hpp"

#include <cstdlib>
#include <memory>

#include "voxtrain/base/host.hpp"

namespace voxtrain::testing {
namespace {

struct Ranks {
  MpiSession session;
  Cluster cluster;
};

std::unique_ptr<Ranks> job;

class SkipCheck final : public ::testing::EmptyTestEventListener {
  void OnTestEnd(const ::testing::TestInfo& test) override {
    if (!test.result()->Skipped()) return;
    const ::testing::TestResult& result = *test.result();
    const std::string said = result.GetTestPartResult(result.total_part_count() - 1).message();
    const std::vector<std::string> words = split(split(said, '\n').front(), ' ');
    ASSERT_TRUE(words.size() == 2 && words[0] == "needs") << "skip only through NEEDS";
    const auto promised = split(environment("VOXTRAIN_TEST_NEEDS").value_or(""), ',');
    EXPECT_EQ(std::ranges::count(promised, words[1]), 0)
        << "VOXTRAIN_TEST_NEEDS has " << words[1] << ", but the test did not find it";
  }
};

}  // namespace

Cluster& cluster() {
  if (!job) job = std::make_unique<Ranks>();
  return job->cluster;
}

::testing::AssertionResult mentions(const std::string& text,
                                    const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    if (text.find(part) == std::string::npos)
      return ::testing::AssertionFailure() << '"' << part << "\" is not in:\n" << text;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult fails_with(const std::function<void()>& work,
                                      const std::vector<std::string>& parts) {
  try {
    work();
  } catch (const Error& error) {
    return mentions(error.what(), parts);
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

void flip_bit(const Path& file, std::size_t offset) {
  std::string bytes = read_text(file);
  bytes.at(offset) = static_cast<char>(static_cast<unsigned char>(bytes.at(offset)) ^ 0x10U);
  write_atomically(file, bytes);
}

Path real_scans() { return environment("VOXTRAIN_TEST_DATA").value_or(""); }

}  // namespace voxtrain::testing

int main(int count, char** words) {
  // Ranks talk through shared memory alone, so no test opens a network interface.
  for (const auto& [name, value] : {std::pair{"OMPI_MCA_pml", "ob1"},
                                    {"OMPI_MCA_btl", "self,sm"},
                                    {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
                                    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
                                    {"VOXTRAIN_KEY_FILE", VOXTRAIN_SOURCE "/tests/fixtures/key"},
                                    {"UCX_MEM_EVENTS", "no"},  // see tests/system/conftest.py
                                    {"AWS_EC2_METADATA_DISABLED", "true"}}) {
    ::setenv(name, value, 1);
  }
  ::testing::InitGoogleTest(&count, words);
  ::testing::UnitTest::GetInstance()->listeners().Append(new voxtrain::testing::SkipCheck);
  const int status = RUN_ALL_TESTS();
  voxtrain::testing::job.reset();
  return status;
}
