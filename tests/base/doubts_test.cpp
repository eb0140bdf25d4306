#include "voxtrain/base/doubts.hpp"

#include <gtest/gtest.h>

namespace voxtrain {
namespace {

Doubts of_cases(int count, Doubt::Kind kind) {
  Doubts doubts;
  for (int i = 0; i < count; ++i)
    doubts.push_back({kind, concat("Zzyzx/", i), concat("lacks Zzyzx-", i), {concat("c, ", i)}});
  return doubts;
}

TEST(Doubts, EachKindHasItsOwnRowOfTheTable) {
  for (const auto& [name, kind] : {std::pair{"resampled", Doubt::resampled},
                                   {"odd-case", Doubt::odd_case},
                                   {"near-plan", Doubt::near_plan},
                                   {"overlap", Doubt::overlap},
                                   {"leak", Doubt::leak},
                                   {"trained-on", Doubt::trained_on}})
    EXPECT_EQ(Doubt::kind_named(name), kind);
  EXPECT_FALSE(Doubt::kind_named("any"));
}

TEST(Doubts, OneThatManyCasesShareIsSaidOnceAndKeepsThemAll) {
  EXPECT_EQ(condensed(of_cases(3, Doubt::header)).size(), 3U);
  const Doubts said = condensed(of_cases(500, Doubt::header));
  ASSERT_EQ(said.size(), 1U);
  EXPECT_EQ(said[0].cases.size(), 500U);
  EXPECT_LT(said[0].line().size(), 300U);
}

TEST(Doubts, TheRecordNamesCasesAndNoFiles) {
  for (const int count : {1, 9}) {
    const Doubts kept = for_the_record(of_cases(count, Doubt::missing_slices));
    ASSERT_EQ(kept.size(), 1U);
    EXPECT_EQ(kept[0].cases.front(), "c, 0");
    EXPECT_EQ(kept[0].line().find("Zzyzx"), std::string::npos);
  }
  EXPECT_TRUE(for_the_record(of_cases(1, Doubt::resampled)).empty());
}

TEST(Doubts, HarmIsRefusedUnlessAllowedAndTheUnusualOnlyIfStrict) {
  const auto refused_by = [](const Scrutiny& scrutiny) {
    return std::array{scrutiny.refuses({Doubt::resampled}), scrutiny.refuses({Doubt::header}),
                      scrutiny.refuses({Doubt::leak})};
  };
  EXPECT_EQ(refused_by({}), (std::array{false, false, true}));
  EXPECT_EQ(refused_by({.is_strict = true}), (std::array{false, true, true}));
  EXPECT_EQ(refused_by({.is_strict = true, .allowed = {Doubt::leak}}),
            (std::array{false, true, false}));
  EXPECT_EQ(refused_by({.only_looks = true}), (std::array{false, false, false}));
}

}  // namespace
}  // namespace voxtrain
