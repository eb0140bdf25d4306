// Seeded changes to a file of each format. `make sanitize` runs these under ASan.
#include "../../src/cli/arguments.hpp"
#include "dicom/series.hpp"
#include "support/support.hpp"
#include "targets.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/cases/masks.hpp"

#include <dlfcn.h>
#include <gtest/gtest-spi.h>

#include <atomic>
#include <fstream>

namespace {

std::atomic<std::size_t> largest_allocation = SIZE_MAX;

}  // namespace

// GDCM fills as many bytes as a damaged length says, up to 4 GiB, before it finds the file too
// short. Under a limit it refuses the file at once, which keeps these tests quick.
void* operator new(std::size_t bytes) {
  static const auto usual = reinterpret_cast<void* (*)(std::size_t)>(::dlsym(RTLD_NEXT, "_Znwm"));
  if (bytes > largest_allocation) throw std::bad_alloc();
  return usual(bytes);
}

namespace voxtrain::testing {
namespace {

/// Anew, since a file system may flush a file that is written over.
void save_as(const Path& file, const std::string& content) {
  remove_quietly(file);
  std::ofstream(file, std::ios::binary) << content;
}

std::string mutated(std::string text, Random& random) {
  for (std::int64_t changes = 1 + random.below(3); changes > 0 && !text.empty(); --changes) {
    const std::size_t at = random.below(std::ssize(text));
    const std::size_t length = 1 + random.below(8);
    const std::int64_t kind = random.below(10);
    if (kind < 4) text[at] = static_cast<char>(random.bits());
    if (kind == 4 || kind == 5)
      text[at] = std::string_view("\0\xff\x7f\",;\n[{9-", 11)[random.below(11)];
    if (kind == 6) text.erase(at, length);
    if (kind == 7 || kind == 8)
      text.insert(at, text.substr(random.below(std::ssize(text)), length));
    if (kind == 9) text.resize(at);
  }
  return text;
}

void try_changes(const FuzzTarget& target, const Path& folder) {
  constexpr int trials = 600;
  const Path file = folder / target.file;
  ASSERT_FALSE(target.seeds.empty());
  for (const std::string& seed : target.seeds) {
    save_as(file, target.wrap(seed));
    ASSERT_NO_THROW(target.read(file));
  }
  int refused = 0;
  for (int trial = 0; trial < trials; ++trial) {
    Random random = Random(trial).fork(target.name);
    const std::string& seed = target.seeds[trial % target.seeds.size()];
    save_as(file, target.wrap(mutated(seed, random)));
    try {
      target.read(file);
    } catch (const Error& error) {
      ++refused;
      ASSERT_TRUE(mentions(error.what(), {folder.string()})) << "trial " << trial;
    }
  }
  EXPECT_GT(refused, trials / 20);
}

class Mutations : public ::testing::TestWithParam<std::string> {
 protected:
  Mutations() { largest_allocation = std::size_t{64} << 20U; }
  ~Mutations() override { largest_allocation = SIZE_MAX; }

  Scratch scratch;
};

TEST_P(Mutations, AreReadOrRefusedByName) {
  try_changes(fuzz_target(GetParam(), scratch.path(), cluster()), scratch.path());
}

void try_a_reader_that_names_no_file() {
  const Scratch scratch;
  const auto read = [](const Path& file) { require(read_text(file) == "sound", "it is damaged"); };
  try_changes({"nameless", "file", {"sound"}, read}, scratch.path());
}

TEST_F(Mutations, CatchARefusalThatNamesNoFile) {
  EXPECT_FATAL_FAILURE(try_a_reader_that_names_no_file(), "it is damaged");
}

INSTANTIATE_TEST_SUITE_P(Readers, Mutations, ::testing::ValuesIn(fuzz_target_names()),
                         [](const auto& instance) { return instance.param; });

TEST_F(Mutations, EveryTruncationOfContours) {
  const ScanPlace scan =
      series_on({{2, 3, 3}, {}, {{{0, 0, 2}, {0, -1, 0}, {-1, 0, 0}}}}, scratch / "slice");
  Volume<std::uint16_t> mask(scan.grid.extent);
  for (std::size_t i = 0; i < mask.values.size(); ++i) mask.values[i] = i % 5 % 3;
  const Labelling labelling{{{"background", 0}, {"a", 1}, {"b", 2}}};
  const auto read = [&](const Path& file) {
    return read_mask(file, labelling, &scan).values.values;
  };
  for (const MaskFormat* format : {&dicom_segmentations(), &dicom_structure_sets()}) {
    const Path file = scratch / "a.dcm";
    format->write(file, mask, labelling, scan, "");
    const std::string sound = read_text(file);
    for (std::size_t length = 0; length < sound.size(); length += 2) {
      save_as(file, sound.substr(0, length));
      try {
        ASSERT_EQ(read(file), mask.values) << length;  // only what follows the contours was lost
      } catch (const Error& error) {
        ASSERT_TRUE(mentions(error.what(), {file.string()})) << length;
      }
    }
  }
}

TEST_F(Mutations, OfAnOptionFile) {
  const auto read = [](const Path& file) {
    Arguments arguments({}, {{"steps", "N", ""}, {"stop-after", "T", ""}, {"patch-size", "S", ""}});
    arguments.add_file(read_text(file), file);
    EXPECT_NE(arguments.count("steps"), 0);
    EXPECT_NE(arguments.seconds("stop-after"), 0);
    EXPECT_NE(arguments.extent("patch-size"), Extent{});
  };
  const std::string seed = "# comment\nsteps = 10\nstop_after = \"3h50m\"\npatch-size = 8x8x8\n";
  try_changes({"options", "options", {seed}, read}, scratch.path());
}

}  // namespace
}  // namespace voxtrain::testing
