#include <cmath>

#include "../infer/masks.hpp"
#include "support/support.hpp"
#include "voxtrain/scores/answer_scores.hpp"
#include "voxtrain/scores/comparison.hpp"
#include "voxtrain/scores/mask_scores.hpp"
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
      mask_scores({"a", "b"}, {{"one", {1}}, {"two", {2}}, {"three", {3}}}, overlaps, 1);
  const std::vector<Estimate> by_label = summary_of(scores).metrics.front().by_label;
  const auto count = [&](std::string_view key, std::size_t label) {
    return count_of(*std::ranges::find(scores.form().tallies, key, &Tally::key), scores, label);
  };
  EXPECT_DOUBLE_EQ(by_label[0].value, 5.0 / 6);
  EXPECT_EQ(by_label[1].value, 0);
  EXPECT_EQ(count("absent", 1), 1);
  EXPECT_EQ(count("false_positives", 1), 1);
  EXPECT_TRUE(std::isnan(by_label[2].value));
  EXPECT_DOUBLE_EQ(headline(scores), 5.0 / 12);
  EXPECT_DOUBLE_EQ(scores.at(Scores::iou, 0, 0), 0.5);
  EXPECT_DOUBLE_EQ(scores.at(Scores::predicted_volume, 0, 0), 0.1);
  const Estimate dice = by_label[0];
  EXPECT_DOUBLE_EQ(dice.low, 2.0 / 3);
  EXPECT_DOUBLE_EQ(dice.high, 1);
}

TEST(Scores, NameTheLabelsThatAreNeverPredicted) {
  const auto said = [](const Values& predicted) {
    return never_predicted(mask_scores({"a"}, {{"one", {1}}, {"two", {2}}, {"three", {3}}},
                                       overlaps_of(0, predicted, {1, 2, 0}), 1))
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

Scores errors_of_one_to_four() {
  Scores scores = answer_scores(tasks::Regression(), {"a", "b", "c", "d"}, {"age"},
                                std::array{1.F, 2.F, 3.F, 4.F});
  scores.cells[Scores::truth].assign(4, 0);
  return scores;
}

TEST(Scores, OfASubsetKeepWhatIsKnownOfItsCases) {
  Scores all = errors_of_one_to_four();
  all.caveats = {.trained_on = {0, 1}, .leaves_out = true, .groups = {5, 6, 7, 8}};
  const Scores some = subset(all, {3, 1, 0});
  EXPECT_EQ(some.cases, (std::vector<std::string>{"d", "b", "a"}));
  EXPECT_EQ(some.caveats.groups, (std::vector{8, 6, 5}));
  EXPECT_EQ(headline(some), 2.5);  // without b, which was trained on
}

TEST(Scores, ArePairedByTheGroupsThatEitherKnows) {
  const Scores single = errors_of_one_to_four();
  Scores grouped = single;
  grouped.caveats.groups = {1, 1, 2, 2};
  EXPECT_EQ(pair_scores(single, single).groups, 4);
  EXPECT_EQ(pair_scores(single, grouped).groups, 2);
  EXPECT_EQ(pair_scores(grouped, single).groups, 2);
}

TEST(Scores, OfSeveralValuesDoNotDifferForTheCasesThatOnlyOneSideHas) {
  Scores all = answer_scores(tasks::Regression(), {"a", "b", "c"}, {"age", "weight"},
                             std::array{11.F, 65.F, 22.F, 79.F, 90.F, 71.F});
  all.cells[Scores::truth] = {10, 60, 20, 70, 95, 71};
  EXPECT_EQ(pair_scores(all, subset(all, {0, 1})).overall.difference.value, 0);
}

TEST(Scores, ThatAFileNamesButLacksAreDamage) {
  h5::File file = h5::File::in_memory({"voxtrain scores", 1});
  EXPECT_FALSE(read_scores(file, "validation"));
  file.write(concat("validation/", errors_of_one_to_four().form().names_dataset),
             std::vector<std::string>{"age"});
  EXPECT_TRUE(fails_with([&] { read_scores(file, "validation"); }, {"lacks their scores"}));
}

TEST(Scores, KeepNamesAsTextInCsv) {
  const Scores scores = answer_scores(tasks::Classification(), {"007", "=cmd|x"}, {"-1", "a,\"b\""},
                                      std::array{0.25F, 0.75F, 1.F, 0.F});
  EXPECT_EQ(csv_of(scores),
            "case,class,p_-1,\"p_a,\"\"b\"\"\"\n007,\"a,\"\"b\"\"\",0.25,0.75\n'=cmd|x,'-1,1,0\n");
}

}  // namespace
}  // namespace voxtrain::testing
