#include "../../src/pack/read_dataset.hpp"
#include "pack/fixture.hpp"
#include "voxtrain/dataset/find_scans.hpp"

namespace voxtrain::testing {
namespace {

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

TEST_F(Pack, ScansToPredictAreGroupedByChannel) {
  Doubts doubts;
  const auto cases = find_scans(options.dataset.path / "imagesTr", 2, doubts);
  ASSERT_EQ(cases.size(), 6U);
  EXPECT_EQ(cases[2].name, "phantom_000002");
  EXPECT_EQ(find_scans(image(2), 2, doubts).at(0).images, (std::vector{image(2, 0), image(2, 1)}));
  EXPECT_TRUE(fails_with([&] { find_scans(options.dataset.path / "imagesTr", 1, doubts); },
                         {"needs 1 channel"}));
  EXPECT_EQ(find_scans(options.dataset.path / "labelsTr", 1, doubts).at(1).name, "phantom_000001");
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
  EXPECT_EQ(read_dataset(cluster(), {scratch / "list.csv"}).labelling.labels.back().name, "cancer");
}

TEST(Dataset, IsListedWithoutACluster) {
  const Scratch scratch;
  for (const char* folder : {"imagesTr", "labelsTr"}) make_folder(scratch / folder);
  for (const char* file : {"imagesTr/a_0000.nii", "imagesTr/b_0000.nii", "labelsTr/a.nii"})
    write_atomically(scratch / file, std::string());
  write_atomically(scratch / "dataset.json",
                   std::string(R"({"channel_names": {"0": "CT"}, "labels": {"liver": 1}})"));
  const Dataset dataset = list_dataset({scratch / "dataset.json"});
  ASSERT_EQ(dataset.cases.size(), 1U);
  EXPECT_EQ(dataset.cases[0].mask, scratch / "labelsTr/a.nii");
  EXPECT_EQ(dataset.labelling.labels.back().name, "liver");
  EXPECT_TRUE(mentions(join(dataset.problems, ""), {"b: ", "has no mask"}));
}

}  // namespace
}  // namespace voxtrain::testing
