#include <cmath>
#include "pack/fixture.hpp"
#include "voxtrain/cases/masks.hpp"

namespace voxtrain::testing {
namespace {

TEST_F(Pack, ZScoresMriAndClipsCt) {
  describe_as(
      R"({"channel_names": {"1": " Ct.", "0": "T2"}, "labels": {"background": 0, "a": 1, "b": 2}})");
  const StoreIndex index = run();
  double squares = 0;
  for (const float value : stored_channel(index, 3, 0)) squares += value * value;
  EXPECT_NEAR(squares / static_cast<double>(voxels(extent)), 1, 1e-3);

  const ChannelPlan& ct = index.plan.channels[1];
  ASSERT_EQ(ct.normalisation, Normalisation::clipped);
  const auto source = read_nifti(image(3, 1)).channels[0].values;
  const auto stored = stored_channel(index, 3, 1);
  for (std::size_t i = 0; i < source.size(); ++i)
    ASSERT_NEAR(stored[i],
                (std::clamp<double>(source[i], ct.low, ct.high) - ct.mean) / ct.deviation, 2e-3);
}

TEST_F(Pack, CropsZerosAndResamplesButKeepsTheOriginalMask) {
  rewrite(image(1, 0),
          [](Volume<float>& volume, Grid&) { std::fill_n(volume.values.begin(), 2 * 52 * 12, 0); });
  fs::copy_file(image(1, 0), image(1, 1), fs::copy_options::overwrite_existing);
  options.spacing = Spacing{2, 0.5, 1};
  const StoreIndex index = run();
  EXPECT_EQ(index.rows[1].geometry.box.start, (Extent{2, 0, 0}));
  EXPECT_EQ(index.rows[1].geometry.extent, (Extent{4, 104, 12}));
  EXPECT_TRUE(std::ranges::equal(stream_cases(index)->original_mask(1).values,
                                 read_mask(mask(1)).values.values));
}

TEST_F(Pack, ListsEveryBadCaseBeforeWriting) {
  fs::remove(image(0, 1));
  fs::remove(mask(1));
  fs::resize_file(image(2), 500);
  rewrite(mask(3), [](Volume<float>&, Grid& grid) { grid.origin[0] += 5; });
  rewrite(mask(4), [](Volume<float>& volume, Grid&) { volume.values[0] = volume.values[9] = 7; });
  EXPECT_TRUE(
      is_refused({"5 bad cases", "phantom_000000_0001.nii.gz is missing",
                  "phantom_000001_0000.nii.gz has no mask", "truncated", "(5.000, 0.000, 0.000)",
                  "undeclared label 7 in 2 voxels", "--skip-bad"}));
  EXPECT_FALSE(fs::exists(options.store));

  options.skip_bad = true;
  run();
  const StoreIndex index = read_index(cluster(), options.store);
  EXPECT_EQ(index.names, std::vector<std::string>{"phantom_000005"});
  EXPECT_EQ(index.skipped.size(), 5U);
}

TEST_F(Pack, ACaseInTheWrongUnitsIsOneBadCase) {
  for (const Path& file : {image(2, 0), image(2, 1), mask(2)}) {
    rewrite(file, [](Volume<float>&, Grid& grid) {
      grid.steps = {{{0, 0, 1000}, {0, 1000, 0}, {1000, 0, 0}}};
    });
  }
  EXPECT_TRUE(is_refused({"1 bad case", "phantom_000002", "units"}));
  options.skip_bad = true;
  EXPECT_EQ(run().rows.size(), 5U);
}

TEST_F(Pack, RoundsNearlyWholeLabelsAndFillsNans) {
  rewrite(mask(0), [](Volume<float>& volume, Grid&) { volume.values[0] = 0.988F; });
  rewrite(image(0), [](Volume<float>& volume, Grid&) { volume.values[1] = std::nanf(""); });
  const StoreIndex index = run();
  EXPECT_EQ(stream_cases(index)->original_mask(0).values[0], 1);
  const auto stored = stored_channel(index, 0, 0);
  EXPECT_EQ(stored[1], std::ranges::min(stored));
  rewrite(mask(0), [](Volume<float>& volume, Grid&) { volume.values[0] = 0.5F; });
  EXPECT_TRUE(fails_with([&] { read_mask(mask(0)); }, {"0.5", "whole numbers"}));
}

TEST_F(Pack, OverwritesNothing) {
  run();
  EXPECT_TRUE(is_refused({"already a finished store"}));
  fs::remove(options.store / index_name);
  options.spacing = Spacing{2, 2, 2};
  EXPECT_TRUE(is_refused({"shard-00000.h5", "other options"}));
  options.store = options.dataset.path;
  EXPECT_TRUE(is_refused({"already holds dataset.json"}));
}

TEST_F(Pack, KeepsTheFinishedShardsOfAnInterruptedStore) {
  const StoreIndex first = run();
  ASSERT_EQ(first.shards().size(), 3U);
  fs::remove(options.store / index_name);
  fs::rename(options.store / shard_name(1), draft_of(options.store / shard_name(1)));
  const auto written = fs::last_write_time(options.store / shard_name(2));
  EXPECT_TRUE(fails_with([&] { load(); }, {"unfinished", "pack"}));
  EXPECT_EQ(checksum(run().rows), checksum(first.rows));
  EXPECT_EQ(fs::last_write_time(options.store / shard_name(2)), written);
  EXPECT_NO_THROW(load());
}

TEST_F(Pack, NormalisesByTheChannelsName) {
  describe_as(
      R"({"channel_names": {"0": "noNorm", "1": "rescale_to_0_1"}, "labels": {"a": 1, "b": 2}})");
  const StoreIndex index = run();
  EXPECT_NEAR(stored_channel(index, 0, 0)[7], read_nifti(image(0)).channels[0].values[7], 1);
  EXPECT_EQ(std::ranges::min(stored_channel(index, 0, 1)), 0);
  EXPECT_EQ(std::ranges::max(stored_channel(index, 0, 1)), 1);
}

TEST_F(Pack, KeepsRegionsInTheFilesOrderAndMarksIgnoredVoxels) {
  const std::string labels =
      R"("channel_names": {"0": "a", "1": "b"}, "labels": {"background": 0, "whole": [1, 2], "core": 2, "ignore": 3})";
  describe_as('{' + labels + '}');
  EXPECT_TRUE(is_refused({"2 regions", "regions_class_order"}));
  describe_as('{' + labels + R"(, "regions_class_order": [1, 2]})");
  rewrite(mask(0), [](Volume<float>& volume, Grid&) { volume.values[5] = 3; });
  run();
  const StoreIndex index = read_index(cluster(), options.store);
  EXPECT_EQ(index.plan.regions, (std::vector<RegionPlan>{{"whole", {1, 2}, 1}, {"core", {2}, 2}}));
  EXPECT_EQ(index.plan.network.classes, 2);
  EXPECT_EQ(stream_cases(index)->original_mask(0).values[5], ignored_label);
  EXPECT_EQ(stream_cases(index)->foreground(0).front().label, 0);
}

TEST_F(Pack, ResamplesAFileOnAnotherGridOnRequest) {
  const Mask original = read_mask(mask(2));
  rewrite(mask(2), [](Volume<float>& volume, Grid& grid) {
    volume = volume.cropped({{0, 1, 0}, {10, 50, 12}});
    grid = {volume.extent, grid.point_at({0, 1, 0}), grid.steps};
    grid.origin[0] += 0.1;  // off the image's lattice, or it would only be padded
  });
  EXPECT_TRUE(is_refused({"10x50x12", "10x52x12", "--resample"}));
  options.reading.resamples = true;
  const StoreIndex index = run();
  EXPECT_TRUE(
      std::ranges::equal(stream_cases(index)->original_mask(2).values, original.values.values));
  options.store = scratch / "far";
  rewrite(image(3, 1), [](Volume<float>&, Grid& grid) { grid.origin[2] += 500; });
  EXPECT_TRUE(is_refused({"phantom_000003", "do not overlap"}));
}

}  // namespace
}  // namespace voxtrain::testing
