#include "voxtrain/plan/data_plan.hpp"

#include "support/support.hpp"
#include "voxtrain/plan/identity.hpp"

namespace voxtrain::testing {
namespace {

DataPlan plan_with_regions() {
  DataPlan plan;
  plan.labels = {{"background", 0}, {"oedema", 2}, {"core", 7}};
  plan.regions = {{"whole", {2, 7}, 2}, {"core", {7}, 7}};
  plan.ignored = 9;
  plan.spacing = {3, 0.1, 1.0 / 3};
  plan.channels = {{"CT", Normalisation::clipped, -100, 200, 40, 30}};
  plan.median_extent = {16, 32, 32};
  plan.network = plan_network({plan.spacing, plan.median_extent, 1, 2});
  plan.network.regions = {{1, 2}, {2}};
  plan.mirror_axes = {true, false, true};
  plan.source = {.spacing = Spacing{1, 2, 3}, .series = "venous", .columns = {{"image", "Bild"}}};
  return plan;
}

TEST(DataPlans, ComeBackFromTheirTextUnchanged) {
  const DataPlan plan = plan_with_regions();
  const DataPlan read = parse_data_plan(to_json_text(plan), "text");
  EXPECT_TRUE(static_cast<const Labelling&>(read) == plan);
  EXPECT_TRUE(read.channels == plan.channels);
  EXPECT_TRUE(read.source == plan.source);
  EXPECT_EQ(read.network, plan.network);
  EXPECT_EQ(std::tie(read.spacing, read.median_extent, read.mirror_axes),
            std::tie(plan.spacing, plan.median_extent, plan.mirror_axes));
}

TEST(DataPlans, ThatAreCutShortOrLackAKeyAreRefusedByName) {
  const std::string text = to_json_text(plan_with_regions());
  for (const std::string& damaged : {text.substr(0, text.size() / 2), std::string("{}")})
    EXPECT_TRUE(fails_with([&] { parse_data_plan(damaged, "model.h5"); }, {"model.h5"}));
}

TEST(CaseIdentities, RelateByNameThenByVoxelsThenByPatient) {
  using enum Relation;
  const CaseIdentity known{"a", 1, 2, 3};
  for (const auto& [that, relation] : {std::pair{CaseIdentity{"a", 1, 2, 3}, same},
                                       {{"a"}, same},
                                       {{"a", 4, 2, 3}, corrected},
                                       {{"a", 1, 4, 3}, corrected},
                                       {{"b", 1, 4, 3}, renamed},
                                       {{"b", 4, 2, 3}, same_patient},
                                       {{"b", 4, 2, 5}, other}}) {
    EXPECT_EQ(relation_of(known, that), relation);
    EXPECT_EQ(relation_of(that, known), relation);
  }
  EXPECT_EQ(relation_of({"a"}, {"b"}), other);
}

}  // namespace
}  // namespace voxtrain::testing
