#include "voxtrain/cases/case_files.hpp"

#include <gtest/gtest.h>

namespace voxtrain {
namespace {

TEST(CaseFiles, OnlyFourDigitsAfterANameAreAChannel) {
  EXPECT_EQ(without_channel("liver_003_0012"), "liver_003");
  for (const char* stem : {"liver_003", "_0000", "liver_00001", "liver_00a1"})
    EXPECT_FALSE(without_channel(stem)) << stem;
}

TEST(CaseFiles, AGroupIsOneHoweverItIsSpelt) {
  EXPECT_EQ(group_hash({.group = "Patient_007"}), group_hash({.group = "patient 7"}));
  EXPECT_NE(group_hash({.group = "patient 7"}), group_hash({.group = "patient 8"}));
  EXPECT_EQ(group_hash({}), 0U);
}

}  // namespace
}  // namespace voxtrain
