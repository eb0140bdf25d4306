#include "../../src/pack/assign_folds.hpp"

#include <bit>

#include "support/support.hpp"
#include "voxtrain/dataset/manifest.hpp"

namespace voxtrain::testing {
namespace {

Dataset with_rows(const std::string& text) {
  Dataset dataset;
  parse_manifest(text, "m.csv", ManifestUse::packing, dataset);
  return dataset;
}

StoreIndex folds_of(const Dataset& dataset) {
  StoreIndex index{.rows = std::vector<CaseRow>(dataset.cases.size())};
  index.plan.network.task = tasks::Classification();
  std::vector<const CaseFiles*> cases;
  for (const CaseFiles& files : dataset.cases) {
    cases.push_back(&files);
    index.classes.push_back(files.class_name == "rare" ? 1 : 0);
  }
  assign_folds(index, dataset, cases);
  return index;
}

TEST(Folds, KeepGroupsTogetherAndShareOutEachClass) {
  std::string text = "image,class,group\n";
  for (int i = 0; i < 100; ++i)
    text += concat(i, i < 10 ? ",rare,p" : ",common,p", i < 60 ? i / 2 : 100 + i % 13, '\n');
  const Dataset dataset = with_rows(text);
  const StoreIndex index = folds_of(dataset);
  std::map<std::string, std::uint32_t> of_group;
  std::array<std::array<int, 2>, 5> counts{};
  for (std::size_t i = 0; i < index.rows.size(); ++i) {
    EXPECT_EQ(of_group.emplace(dataset.cases[i].group, index.rows[i].validates_in).first->second,
              index.rows[i].validates_in);
    ++counts.at(std::countr_zero(index.rows[i].validates_in))[index.classes[i]];
  }
  for (const auto& [common, rare] : counts) {
    EXPECT_EQ(rare, 2);
    EXPECT_NEAR(common, 18, 1);
  }
}

TEST(Folds, FollowTheUsersColumnUnlessItSplitsAGroup) {
  const StoreIndex index = folds_of(with_rows("image,class,fold\na,x,1\nb,x,2\nc,x,"));
  EXPECT_EQ(index.folds, 3);
  EXPECT_EQ(index.rows[1].validates_in, 0b100U);
  EXPECT_EQ(index.rows[2].trains_in, 0b111U);
  EXPECT_TRUE(fails_with([] { folds_of(with_rows("image,class,fold,group\na,x,0,p7\nb,x,1,p7")); },
                         {"m.csv", "group p7", "both sides"}));
}

}  // namespace
}  // namespace voxtrain::testing
