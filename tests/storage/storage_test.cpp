#include "voxtrain/storage/storage.hpp"

#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

class FolderStorage : public ::testing::Test {
 protected:
  Scratch scratch;
  std::shared_ptr<Storage> storage = open_storage(scratch / "new", 0);
};

TEST_F(FolderStorage, ReadsRangesWholeOrNamesTheFile) {
  storage->put("a", bytes_of("0123456789"));
  Bytes read(5);
  const std::span into(read);
  storage->read("a", std::array{ByteRange{8, into.first(2)}, ByteRange{1, into.last(3)}});
  EXPECT_EQ(read, bytes_of("89123"));
  const std::array beyond{ByteRange{6, into}};
  EXPECT_TRUE(fails_with([&] { storage->read("a", beyond); }, {"new/a", "truncated"}));
  EXPECT_TRUE(fails_with([&] { storage->read("b", beyond); }, {"new/b", "cannot be read"}));
}

TEST_F(FolderStorage, ListsOnlyWhatIsPublishedAndReplacesOnlyWhatWasSeen) {
  using Sizes = std::map<std::string, std::uint64_t>;
  EXPECT_TRUE(storage->list().empty());
  EXPECT_TRUE(storage->replace("a", bytes_of("one"), std::nullopt));
  EXPECT_FALSE(storage->replace("a", bytes_of("two"), std::nullopt));
  EXPECT_TRUE(storage->replace("a", bytes_of("three"), bytes_of("one")));
  write_atomically(storage->draft("b"), std::string("b"));
  EXPECT_EQ(storage->list(), (Sizes{{"a", 5}}));
  storage->publish("b");
  storage->remove("a");
  EXPECT_EQ(storage->list(), (Sizes{{"b", 1}}));
  EXPECT_FALSE(storage->fetch("a"));
}

TEST(Places, AreRemoteOnlyIfTheyStartWithAScheme) {
  EXPECT_TRUE(is_remote("s3://scans/store"));
  for (const char* folder : {"store", "/s3://store", "a/b://c", "s3:/store"})
    EXPECT_FALSE(is_remote(folder)) << folder;
}

}  // namespace
}  // namespace voxtrain::testing
