#include "voxtrain/ingest/pack.hpp"

#include <cmath>

#include "support/support.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/image/nifti.hpp"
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
                   {.folder = options.dataset.path, .cases = 6, .size = extent, .channels = 2});
  }

  [[nodiscard]] Path image(int index, int channel = 0) const {
    return options.dataset.path / "imagesTr" /
           concat("phantom_00000", index, "_000", channel, ".nii.gz");
  }
  [[nodiscard]] Path mask(int index) const {
    return options.dataset.path / "labelsTr" / concat("phantom_00000", index, ".nii.gz");
  }
  void describe_as(const std::string& json) const {
    write_atomically(options.dataset.path / "dataset.json", json);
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
    load_resident(cluster(), index)->read({which, {.extent = stored}}, halves.data(), nullptr);
    std::vector<float> values(voxels(stored));
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = widen(halves[channel * values.size() + i]);
    return values;
  }

  Extent extent{10, 52, 12};
  Scratch scratch;
  PackOptions options{
      .dataset = {scratch / "scans"}, .store = scratch / "store", .shard_bytes = 70000};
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
  EXPECT_TRUE(std::ranges::equal(stream_cases(index)->original_mask(1).values,
                                 read_mask(mask(1)).values.values));
}

TEST_F(Pack, TablesLeadToTheChunksWithoutHdf5) {
  const StoreIndex index = run();
  const CaseRow& row = index.rows[5];
  const std::string shard = read_text(options.store / shard_name(row.shard));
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
  EXPECT_EQ(stream_cases(index)->original_mask(0).values[0], 1);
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
  write_atomically(options.dataset.path / "splits_final.json",
                   R"([{"train": ["nobody"], "val": []}])");
  EXPECT_TRUE(is_refused({"splits_final.json", "nobody"}));
  write_atomically(
      options.dataset.path / "splits_final.json",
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
  fs::remove(options.store / index_name);
  options.spacing = Spacing{2, 2, 2};
  EXPECT_TRUE(is_refused({"shard-00000.h5", "other options"}));
  options.store = options.dataset.path;
  EXPECT_TRUE(is_refused({"already holds dataset.json"}));
}

TEST_F(Pack, KeepsTheFinishedShardsOfAnInterruptedStore) {
  const StoreIndex first = run();
  ASSERT_EQ(first.shard_count(), 3);
  fs::remove(options.store / index_name);
  fs::rename(options.store / shard_name(1), draft_of(options.store / shard_name(1)));
  const auto written = fs::last_write_time(options.store / shard_name(2));
  EXPECT_TRUE(fails_with([&] { load(); }, {"unfinished", "pack"}));
  EXPECT_EQ(checksum(run().rows), checksum(first.rows));
  EXPECT_EQ(fs::last_write_time(options.store / shard_name(2)), written);
  EXPECT_NO_THROW(load());
}

TEST_F(Pack, ADamagedStoreIsRefusedByShardAndCase) {
  const StoreIndex index = run();
  const Path shard = options.store / shard_name(1);
  ChunkRow chunk;
  read_text(shard).copy(reinterpret_cast<char*>(&chunk), sizeof chunk, index.rows[3].chunks_offset);
  flip_bit(shard, chunk.offset + 100);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "phantom_000003", "checksum"}));
  fs::resize_file(shard, 3000);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "damaged"}));
  fs::remove(shard);
  EXPECT_TRUE(fails_with([&] { load(); }, {"shard-00001.h5", "No such file"}));
  fs::resize_file(options.store / index_name, 1000);
  EXPECT_TRUE(fails_with([&] { load(); }, {"index.h5", "damaged"}));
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
  options.regrid.resamples = true;
  const StoreIndex index = run();
  EXPECT_TRUE(
      std::ranges::equal(stream_cases(index)->original_mask(2).values, original.values.values));
  options.store = scratch / "far";
  rewrite(image(3, 1), [](Volume<float>&, Grid& grid) { grid.origin[2] += 500; });
  EXPECT_TRUE(is_refused({"phantom_000003", "do not overlap"}));
}

TEST_F(Pack, StreamsTheSameBoxesAsItHoldsThroughAnyCache) {
  const StoreIndex index = run();
  const auto resident = load_resident(cluster(), index);
  for (const CacheOptions& caches :
       {CacheOptions{0}, {30000}, {0, scratch / "small", 20001}, {1 << 20, scratch / "large"}}) {
    const auto streamed = stream_cases(index, caches);
    Random random(2);
    for (int trial = 0; trial < 60; ++trial) {
      Crop crop{static_cast<std::size_t>(random.below(6))};
      for (int axis = 0; axis < 3; ++axis) {
        crop.box.start[axis] = static_cast<int>(random.below(extent[axis]));
        crop.box.extent[axis] =
            1 + static_cast<int>(random.below(extent[axis] - crop.box.start[axis]));
      }
      const auto contents = [&](const CaseSource& source) {
        std::vector<Half> halves(2 * voxels(crop.box.extent));
        std::vector<Label> labels(voxels(crop.box.extent));
        source.read(crop, halves.data(), labels.data());
        return std::array{checksum(halves), checksum(labels),
                          checksum(source.foreground(crop.case_index))};
      };
      ASSERT_EQ(contents(*streamed), contents(*resident));
    }
  }
  EXPECT_LE(fs::file_size(list_folder(scratch / "small").at(0)), 20001U);
}

TEST_F(Pack, StreamingReadsOnlyTheChunksUnderABoxAndEachOnlyOnce) {
  const StoreIndex index = run();
  const CacheOptions caches{0, scratch / "cache"};
  const auto traffic_for = [&](const Extent& size, const CacheOptions& through) {
    const auto source = stream_cases(index, through);
    std::vector<Half> halves(2 * voxels(size));
    source->read({1, {.extent = size}}, halves.data(), nullptr);
    return source->traffic();
  };
  EXPECT_EQ(traffic_for(extent, {}).requests,
            traffic_for({1, 1, 1}, {}).requests);  // two chunks as one
  EXPECT_LT(traffic_for({1, 1, 1}, {}).bytes, traffic_for(extent, {}).bytes - 10000);
  EXPECT_GT(traffic_for(extent, caches).bytes, 0);
  EXPECT_EQ(traffic_for(extent, caches).bytes, 0);
  const Path cache = list_folder(scratch / "cache").at(0);
  write_atomically(cache, std::string(fs::file_size(cache), 'x'));
  EXPECT_GT(traffic_for(extent, caches).bytes, 0);
}

TEST_F(Pack, VerifyingListsEveryDamagedCase) {
  const StoreIndex index = run();
  EXPECT_NO_THROW(verify_store(cluster(), index));
  const Path shard = options.store / shard_name(0);
  std::array<ChunkRow, 6> chunks;
  read_text(shard).copy(reinterpret_cast<char*>(chunks.data()), sizeof chunks,
                        index.rows[1].chunks_offset);
  flip_bit(shard, chunks.back().offset + 3);
  flip_bit(shard, index.rows[0].foreground_offset);
  fs::resize_file(options.store / shard_name(2), 100);
  EXPECT_TRUE(fails_with([&] { verify_store(cluster(), read_index(cluster(), options.store)); },
                         {"3 faults", "tables of case phantom_000000",
                          "original mask of case phantom_000001", "shard-00002.h5: is truncated"}));
}

TEST_F(Pack, ScansToPredictAreGroupedByChannel) {
  Warnings warnings;
  const auto cases = find_scans(options.dataset.path / "imagesTr", 2, warnings);
  ASSERT_EQ(cases.size(), 6U);
  EXPECT_EQ(cases[2].name, "phantom_000002");
  EXPECT_EQ(find_scans(image(2), 2, warnings).at(0).images,
            (std::vector{image(2, 0), image(2, 1)}));
  EXPECT_TRUE(fails_with([&] { find_scans(options.dataset.path / "imagesTr", 1, warnings); },
                         {"needs 1 channel"}));
  EXPECT_EQ(find_scans(options.dataset.path / "labelsTr", 1, warnings).at(1).name,
            "phantom_000001");
}

TEST_F(Pack, TakesNnUnetsEndingAndOtherwiseListsTwoFilesOfOneName) {
  fs::copy_file(mask(1), mask(1).replace_extension());
  const std::string names = R"({"channel_names": {"0": "a", "1": "b"}, "labels": {"a": 1, "b": 2})";
  describe_as(names + '}');
  EXPECT_TRUE(is_refused({"1 bad case", "phantom_000001", "same case name"}));
  describe_as(
      names +
      R"(, "file_ending": ".nii.gz", "training": [{"image": "imagesTr/phantom_000000_0000.nii.gz", "label": "x"}]})");
  EXPECT_EQ(run().rows.size(), 6U);
}

TEST_F(Pack, PutsAClassThatSoundsNegativeFirstAndRefusesTwoSpellings) {
  const auto list_as = [&](const char* first, const char* second) {
    write_atomically(scratch / "list.csv", concat("image,class\n", image(0).string(), ',', first,
                                                  '\n', image(1).string(), ',', second));
  };
  list_as("1", "1.0");
  EXPECT_TRUE(fails_with([&] { read_dataset(cluster(), {scratch / "list.csv"}); }, {"1 and 1.0"}));
  list_as("cancer", "healthy");
  EXPECT_EQ(read_dataset(cluster(), {scratch / "list.csv"}).labels.back().name, "cancer");
}

void add_case(LabelPlaces& places, const Volume<Label>& labels) {
  Scan scan;
  scan.channels.emplace_back(labels.extent);
  places.add(regions_of(scan, labels, 3), labels.extent, {1, 1, 1});
}

TEST(LabelPlaces, SidesThatNeverMeetInACaseForbidThatFlipToo) {
  LabelPlaces places(3);
  for (const Label label : {1, 2}) {
    Volume<Label> labels({4, 4, 8});
    labels.at({1, 2, label == 1 ? 1 : 6}) = label;
    add_case(places, labels);
  }
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap");
}

TEST(LabelPlaces, LeftAndRightForbidOnlyThatFlip) {
  Volume<Label> labels({4, 4, 8});
  labels.at({1, 2, 1}) = 1;
  labels.at({2, 2, 6}) = 2;
  LabelPlaces places(3);
  add_case(places, labels);
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap");
  std::swap(labels.at({1, 2, 1}), labels.at({2, 2, 6}));
  add_case(places, labels);
  EXPECT_EQ(show_axes(places.safe_to_mirror()), "si,ap,lr");
}

}  // namespace
}  // namespace voxtrain::testing
