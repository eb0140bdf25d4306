#include "voxtrain/ingest/pack.hpp"

#include <cmath>

#include "support/support.hpp"
#include "voxtrain/ingest/cases.hpp"
#include "voxtrain/ingest/phantoms.hpp"
#include "voxtrain/ingest/survey.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain::testing {
namespace {

namespace fs = std::filesystem;

class Pack : public ::testing::Test {
 protected:
  Pack() {
    write_phantoms(cluster(),
                   {.folder = options.dataset, .cases = 6, .size = extent, .channels = 2});
  }

  [[nodiscard]] Path image(int index, int channel = 0) const {
    return options.dataset / "imagesTr" /
           concat("phantom_00000", index, "_000", channel, ".nii.gz");
  }
  [[nodiscard]] Path mask(int index) const {
    return options.dataset / "labelsTr" / concat("phantom_00000", index, ".nii.gz");
  }
  void describe_as(const std::string& json) const {
    write_atomically(options.dataset / "dataset.json", json);
  }
  StoreIndex run() { return pack(cluster(), options); }
  ::testing::AssertionResult is_refused(const std::vector<std::string>& parts) {
    return fails_with([&] { run(); }, parts);
  }
  void load() const { load_resident(cluster(), read_index(cluster(), options.store)); }

  static void rewrite(const Path& file, const std::function<void(Volume<float>&, Grid&)>& change) {
    Scan scan = read_nifti(file);
    change(scan.channels[0], scan.grid);
    write_nifti(file, scan.channels[0], NiftiSpace::of(scan.grid));
  }

  std::vector<float> stored_channel(const StoreIndex& index, std::size_t which,
                                    std::size_t channel) {
    const Extent& stored = index.rows[which].geometry.extent;
    std::vector<Half> halves(2 * voxels(stored));
    load_resident(cluster(), index)->read_image(which, {.extent = stored}, halves.data());
    std::vector<float> values(voxels(stored));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = widen(halves[channel * values.size() + i]);
    return values;
  }

  Extent extent{10, 52, 12};
  Scratch scratch;
  PackOptions options{
      .dataset = scratch / "scans", .store = scratch / "store", .shard_bytes = 70000};
};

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
  EXPECT_TRUE(std::ranges::equal(CaseReader(index).read_original_mask(1).values,
                                 read_mask(mask(1)).values.values));
}

TEST_F(Pack, TablesLeadToTheChunksWithoutHdf5) {
  const StoreIndex index = run();
  const CaseRow& row = index.rows[5];
  const std::string shard = read_text(shard_path(options.store, row.shard));
  std::vector<ChunkRow> chunks(row.chunks_count);
  shard.copy(reinterpret_cast<char*>(chunks.data()), chunks.size() * sizeof(ChunkRow),
             row.chunks_offset);
  EXPECT_EQ(
      checksum(shard.substr(row.foreground_offset, row.foreground_count * sizeof(ForegroundRow)),
               checksum(chunks)),
      row.tables_checksum);
  ASSERT_EQ(chunks.size(), 6U);
  for (const ChunkRow& chunk : chunks)
    EXPECT_EQ(checksum(shard.substr(chunk.offset, chunk.bytes)), chunk.checksum);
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
  EXPECT_EQ(CaseReader(index).read_original_mask(0).values[0], 1);
  const auto stored = stored_channel(index, 0, 0);
  EXPECT_EQ(stored[1], std::ranges::min(stored));
  rewrite(mask(0), [](Volume<float>& volume, Grid&) { volume.values[0] = 0.5F; });
  EXPECT_TRUE(fails_with([&] { read_mask(mask(0)); }, {"0.5", "whole numbers"}));
}

TEST_F(Pack, RefusesABadDescription) {
  describe_as(R"({"labels": )");
  EXPECT_TRUE(is_refused({"dataset.json", "line 1"}));
  describe_as(R"({"channel_names": {"0": "a", "2": "b"}})");
  EXPECT_TRUE(is_refused({"dataset.json", "without gaps"}));
  describe_as(R"({"channel_names": {"0": "a", "1": "b"}, "labels": {"a": 1, "b": 1}})");
  EXPECT_TRUE(is_refused({"same value"}));
}

TEST_F(Pack, DealsEachCaseToOneFoldOrFollowsTheUsersSplits) {
  for (const CaseRow& row : run().rows) {
    EXPECT_EQ(std::popcount(row.validates_in), 1);
    EXPECT_EQ(row.trains_in ^ row.validates_in, 0b11111U);
  }
  options.store = scratch / "split";
  write_atomically(options.dataset / "splits_final.json", R"([{"train": ["nobody"], "val": []}])");
  EXPECT_TRUE(is_refused({"splits_final.json", "nobody"}));
  write_atomically(
      options.dataset / "splits_final.json",
      R"([{"train": ["phantom_000001"], "val": ["phantom_000004"]}, {"train": ["phantom_000004"], "val": []}])");
  const StoreIndex index = run();
  EXPECT_EQ(index.folds, 2);
  EXPECT_EQ(index.rows[4].validates_in, 1U);
  EXPECT_EQ(index.rows[4].trains_in, 2U);
  EXPECT_EQ(index.rows[0].trains_in, 0U);
}

TEST_F(Pack, OverwritesNothing) {
  run();
  EXPECT_TRUE(is_refused({"already a finished store"}));
  fs::remove(index_path(options.store));
  options.spacing = Spacing{2, 2, 2};
  EXPECT_TRUE(is_refused({"shard-00000.h5", "other options"}));
  options.store = options.dataset;
  EXPECT_TRUE(is_refused({"already holds dataset.json"}));
}

TEST_F(Pack, KeepsTheFinishedShardsOfAnInterruptedStore) {
  const StoreIndex first = run();
  ASSERT_EQ(first.shard_count(), 3);
  fs::remove(index_path(options.store));
  fs::rename(shard_path(options.store, 1), draft_of(shard_path(options.store, 1)));
  const auto written = fs::last_write_time(shard_path(options.store, 2));
  EXPECT_TRUE(fails_with([&] { load(); }, {"unfinished", "pack"}));
  EXPECT_EQ(checksum(run().rows), checksum(first.rows));
  EXPECT_EQ(fs::last_write_time(shard_path(options.store, 2)), written);
  EXPECT_NO_THROW(load());
}

TEST_F(Pack, ADamagedStoreIsRefusedByShardAndCase) {
  const StoreIndex index = run();
  const Path shard = shard_path(options.store, 1);
  ChunkRow chunk;
  read_text(shard).copy(reinterpret_cast<char*>(&chunk), sizeof chunk, index.rows[3].chunks_offset);
  flip_bit(shard, chunk.offset + 100);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "phantom_000003", "checksum"}));
  fs::resize_file(shard, 3000);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "damaged"}));
  fs::remove(shard);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "No such file"}));
  fs::resize_file(index_path(options.store), 1000);
  EXPECT_TRUE(fails_with([&] { load(); }, {"index.h5", "damaged"}));
}

TEST_F(Pack, ScansToPredictAreGroupedByChannel) {
  const auto cases = find_scans(options.dataset / "imagesTr", 2);
  ASSERT_EQ(cases.size(), 6U);
  EXPECT_EQ(cases[2].name, "phantom_000002");
  EXPECT_EQ(find_scans(image(2), 2).at(0).images, (std::vector{image(2, 0), image(2, 1)}));
  EXPECT_TRUE(
      fails_with([&] { find_scans(options.dataset / "imagesTr", 1); }, {"needs 1 channel"}));
  EXPECT_EQ(find_scans(options.dataset / "labelsTr", 1).at(1).name, "phantom_000001");
}

TEST(LabelPlaces, LeftAndRightForbidOnlyThatFlip) {
  Volume<Label> labels({4, 4, 8});
  labels.at({1, 2, 1}) = 1;
  labels.at({2, 2, 6}) = 2;
  LabelPlaces places(3);
  places.add(labels, {1, 1, 1});
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap");
  std::swap(labels.at({1, 2, 1}), labels.at({2, 2, 6}));
  places.add(labels, {1, 1, 1});
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap,lr");
}

}  // namespace
}  // namespace voxtrain::testing
