#include "voxtrain/cluster/shared_values.hpp"

#include "support/support.hpp"
#include "voxtrain/plan/labelling.hpp"

namespace voxtrain::testing {
namespace {

TEST(SharedValues, ArriveWhole) {
  const Labelling sent{.labels = {{"background", 0}, {"not UTF-8: \xE9", 7}},
                       .regions = {{"both", {1, 7}, 7}},
                       .ignored = 9,
                       .structures = {{"both", {"GTV*", ""}}},
                       .structure_tags = {{"both", {"GTV", Concept{"SCT", "1", "Liver"}}}}};
  EXPECT_EQ(value_from_root(cluster(), [&] { return Labelling(sent); }), sent);
  const std::vector<Path> paths{"a/b", "", "/c"};
  EXPECT_EQ(gather_values(cluster(), paths), paths);
}

}  // namespace
}  // namespace voxtrain::testing
