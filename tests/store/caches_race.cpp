#include <gtest/gtest.h>

#include "../support/racing.hpp"
#include "noise_store.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain::testing {
namespace {

class CachesRace : public ::testing::Test, protected NoiseStore {
 protected:
  /// Four threads read random boxes from `sources`, which must give those of `expected`.
  static void read_together(const std::vector<const CaseSource*>& sources,
                            const std::vector<PackedCase>& expected) {
    race(4, [&](int thread) {
      const CaseSource& source = *sources[thread % sources.size()];
      Random random(thread);
      for (int trial = 0; trial < 100; ++trial) {
        const auto row = static_cast<std::size_t>(random.below(count));
        const PackedCase& whole = expected[row];
        const Extent& all = whole.mask.extent;
        Box box;
        for (int axis = 0; axis < 3; ++axis) {
          box.start[axis] = static_cast<int>(random.below(all[axis]));
          box.extent[axis] = 1 + static_cast<int>(random.below(all[axis] - box.start[axis]));
        }
        std::vector<Half> image(voxels(box.extent));
        std::vector<Half> wanted = image;
        LargeVector<Label> mask(image.size());
        source.read({row, box}, image.data(), mask.data());
        copy_channels(whole.image, all, box, wanted.data());
        ASSERT_EQ(checksum(image), checksum(wanted));
        ASSERT_EQ(mask, whole.mask.cropped(box).values);
        ASSERT_EQ(checksum(source.foreground(row)), checksum(whole.foreground));
      }
    });
  }

  /// Room for about a case, so that threads drop what others are reading.
  const std::int64_t tight = 3 * voxels(extent);
};

TEST_F(CachesRace, StreamedChunksAreDroppedWhileOthersReadThem) {
  const auto source = stream_cases(index, {tight});
  read_together({source.get()}, cases);
  EXPECT_GT(source->traffic().bytes, index.total_bytes());
}

TEST_F(CachesRace, TwoSourcesOverwriteEachOtherInOneDiskCache) {
  const CacheOptions caches{0, scratch / "cache", tight};
  const auto one = stream_cases(index, caches);
  const auto other = stream_cases(index, caches);
  read_together({one.get(), other.get()}, cases);
  const auto uncached = stream_cases(index);
  read_together({uncached.get()}, cases);
  EXPECT_LT(one->traffic().bytes + other->traffic().bytes, uncached->traffic().bytes);
}

TEST_F(CachesRace, ACoarseViewIsAveragedByWhoeverAsksFirst) {
  const StoreIndex view = index_at(index, {2, 1.5, 2});
  const auto source = stream_cases(index, {tight});
  const auto uncached = coarse_cases(index, *source, view, 0);
  std::vector<PackedCase> expected;
  expected.reserve(count);
  for (std::size_t row = 0; row < count; ++row)
    expected.push_back(stored_case(view, *uncached, row));
  read_together({coarse_cases(index, *source, view, tight / 4).get()}, expected);
}

}  // namespace
}  // namespace voxtrain::testing
