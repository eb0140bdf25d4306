#include <cmath>

#include "../infer/masks.hpp"
#include "support/support.hpp"
#include "voxtrain/scores/comparison.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain::testing {
namespace {

std::vector<Overlap> overlaps_of(std::int64_t row, const Values& predicted, const Values& reference,
                                 const Measuring& how = {}) {
  const Extent extent{1, 1, static_cast<int>(predicted.size())};
  return measure(row, mask_of(extent, predicted), mask_of(extent, reference), {5, 5, 2}, how);
}

TEST(Scores, LeaveOutAbsentLabelsAndCountFalsePositives) {
  std::vector<Overlap> overlaps = overlaps_of(0, {1, 1, 0, 0}, {1, 0, 0, 0});
  std::ranges::copy(overlaps_of(1, {1, 2, 0, 0}, {1, 0, 0, 0}), std::back_inserter(overlaps));
  const auto scores =
      MaskScores::of({"a", "b"}, {{"one", {1}}, {"two", {2}}, {"three", {3}}}, overlaps, 1);
  EXPECT_DOUBLE_EQ(scores.label_dice(0), 5.0 / 6);
  EXPECT_EQ(scores.label_dice(1), 0);
  EXPECT_EQ(scores.counts(1).absent, 1);
  EXPECT_EQ(scores.counts(1).false_positives, 1);
  EXPECT_TRUE(std::isnan(scores.label_dice(2)));
  EXPECT_DOUBLE_EQ(headline(scores), 5.0 / 12);
  EXPECT_DOUBLE_EQ(scores.at(MaskScores::iou, 0, 0), 0.5);
  EXPECT_DOUBLE_EQ(scores.at(MaskScores::predicted_volume, 0, 0), 0.1);
  const Estimate dice = scores.summary().by_label[MaskScores::dice][0];
  EXPECT_DOUBLE_EQ(dice.low, 2.0 / 3);
  EXPECT_DOUBLE_EQ(dice.high, 1);
}

TEST(Scores, NameTheLabelsThatAreNeverPredicted) {
  const auto said = [](const Values& predicted) {
    return MaskScores::of({"a"}, {{"one", {1}}, {"two", {2}}, {"three", {3}}},
                          overlaps_of(0, predicted, {1, 2, 0}), 1)
        .never_predicted()
        .value_or("");
  };
  EXPECT_NE(said({1, 0, 0}).find("never predicts label 2 (two) in"), std::string::npos);
  EXPECT_EQ(said({1, 0, 2}), "");
}

TEST(Scores, OfARegionLeaveOutIgnoredVoxelsAndMeasureInMillimetres) {
  const Overlap overlap =
      overlaps_of(0, {1, 2, 0, 0, 0, 1}, {0, 1, 2, 2, 0, 9}, {{{"both", {1, 2}}}, 9, 2}).at(0);
  EXPECT_EQ((std::array{overlap.both, overlap.predicted, overlap.reference}),
            (std::array<std::int64_t, 3>{1, 2, 3}));
  EXPECT_DOUBLE_EQ(overlap.hd95, 3.8);  // of the distances 0, 2 and 4
  EXPECT_DOUBLE_EQ(overlap.surface_dice, 0.8);
}

TEST(Scores, ArePairedByTheGroupsThatEitherKnows) {
  const ValueScores single{{{"a", "b", "c", "d"}, {"age"}, {1, 2, 3, 4}, {0, 0, 0, 0}}};
  ValueScores grouped = single;
  grouped.caveats.groups = {1, 1, 2, 2};
  EXPECT_EQ(pair_scores(single, single).groups, 4);
  EXPECT_EQ(pair_scores(single, grouped).groups, 2);
  EXPECT_EQ(pair_scores(grouped, single).groups, 2);
}

TEST(Scores, KeepNamesAsTextInCsv) {
  const ClassScores scores{{"007", "=cmd|x"}, {"-1", "a,\"b\""}, {}, {0.25, 0.75, 1, 0}};
  EXPECT_EQ(csv_of(scores),
            "case,class,p_-1,\"p_a,\"\"b\"\"\"\n007,\"a,\"\"b\"\"\",0.25,0.75\n'=cmd|x,'-1,1,0\n");
}

}  // namespace
}  // namespace voxtrain::testing
