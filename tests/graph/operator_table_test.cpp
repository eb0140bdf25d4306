#include <gtest/gtest.h>

#include <set>

#include "operators/table.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::testing {
namespace {

TEST(OperatorTable, HasEveryOperation) {
  std::set<std::size_t> covered;
  for (const OperatorCase& entry : operator_table()) {
    Trial trial({});
    entry.build(trial);
    for (const Ops& ops : {trial.forward, trial.backward}) {
      for (const Op& op : ops) covered.insert(op.index());
    }
  }
  EXPECT_EQ(covered.size(), std::variant_size_v<Op>);
}

TEST(OperatorTable, GradientsMatchFiniteDifferences) {
  for (const OperatorCase& entry : operator_table()) {
    Trial trial({});
    entry.build(trial);
    EXPECT_NO_THROW(check_gradients(trial)) << entry.name;
  }
}

TEST(OperatorTable, AWrongGradientIsCaught) {
  Trial trial({});
  trial.differentiate({trial.layers.add_bias(
      "b", trial.layers.convolve("c", trial.variable(1, {3, 3, 3}, 2), 2, {3, 3, 3}))});
  trial.backward.push_back(trial.backward.front());
  EXPECT_THROW(check_gradients(trial), Error);
}

}  // namespace
}  // namespace voxtrain::testing
