#include "voxtrain/store/case_source.hpp"

#include "pack/fixture.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/image/coarsening.hpp"
#include "voxtrain/store/structures.hpp"

namespace voxtrain::testing {
namespace {

TEST_F(Pack, ACoarseViewGivesAnyBoxOfTheWholeCaseAveraged) {
  const StoreIndex store = run();
  const auto source = stream_cases(store);
  const StoreIndex view = index_at(store, {2.5, 1.05, 2});
  const Box all{.extent = view.rows[1].geometry.extent};
  ASSERT_EQ(all.extent, (Extent{4, 50, 6}));  // of two chunks

  std::vector<Half> fine(2 * voxels(extent));
  Volume<Label> fine_mask(extent);
  source->read({1, {.extent = extent}}, fine.data(), fine_mask.values.data());
  std::vector<Half> whole(2 * voxels(all.extent));
  Volume<Label> whole_mask(all.extent);
  const Coarsening coarsening(extent, all.extent);
  coarsening.average(fine.data(), 2, all, whole.data());
  coarsening.vote(fine_mask.values.data(), all, whole_mask.values.data());

  Random random(3);
  for (const std::int64_t cache_bytes : {0, 4000, 1 << 20}) {
    const auto coarse = coarse_cases(store, *source, view, cache_bytes);
    for (int trial = 0; trial < 20; ++trial) {
      Box box;
      for (int axis = 0; axis < 3; ++axis) {
        box.start[axis] = static_cast<int>(random.below(all.extent[axis]));
        box.extent[axis] = 1 + static_cast<int>(random.below(all.extent[axis] - box.start[axis]));
      }
      std::vector<Half> image(2 * voxels(box.extent));
      std::vector<Half> expected = image;
      LargeVector<Label> mask(voxels(box.extent));
      coarse->read({1, box}, image.data(), mask.data());
      copy_channels(whole, all.extent, box, expected.data());
      ASSERT_EQ(checksum(image), checksum(expected));
      ASSERT_EQ(mask, whole_mask.cropped(box).values);
    }
    const std::vector<ForegroundRow> rows = coarse->foreground(1);
    EXPECT_GT(std::ranges::count_if(
                  rows, [&](const ForegroundRow& row) { return whole_mask.at(row.position) > 0; }),
              std::ssize(rows) * 2 / 3);
  }
}

TEST_F(Pack, StructuresAreMeasuredFromTheMasksAlone) {
  for (int index = 0; index < 6; ++index) {
    rewrite(mask(index), [&](Volume<float>& labels, Grid& /*grid*/) {
      std::ranges::fill(labels.values, 0.0F);
      // Two slabs of 4x3x5 with a gap between them; and in one case, a voxel of the other label.
      for_each_position({4, 10, 5},
                        [&](const Extent& at) { labels.at(at) = at[1] < 3 || at[1] > 6 ? 1 : 0; });
      labels.at({9, 40, 9}) = index == 4 ? 2 : 0;
    });
  }
  StoreIndex store = run();
  EXPECT_NEAR(label_frequencies(store).at(1), 1, 1e-9);
  EXPECT_NEAR(label_frequencies(store).at(2), 1.0 / 6, 1e-9);
  store.fingerprints = {};  // as in an older store
  EXPECT_TRUE(label_frequencies(store).empty());
  const std::vector<Structure> structures = measure_structures(cluster(), store);
  ASSERT_EQ(structures.size(), 2U);
  EXPECT_EQ(structures[0].thickness, (Spacing{4, 3, 5}));
  EXPECT_EQ(structures[0].span, (Spacing{4, 10, 5}));
  EXPECT_EQ(structures[0].centre, (Spacing{-3, -21, -3.5}));
  EXPECT_EQ(structures[1].span, (Spacing{1, 1, 1}));
}

}  // namespace
}  // namespace voxtrain::testing
