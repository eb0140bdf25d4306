#include <gtest/gtest.h>

#include <cmath>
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

// The memory plan and the floor believe these lists.
TEST(OperatorTable, AnOperationNeedsOnlyWhatItReadsAndChangesOnlyWhatItWrites) {
  const auto is_same = [](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b));
  };
  const auto has = [](const std::vector<Tensor>& tensors, int buffer) {
    return std::ranges::count(tensors, buffer, &Tensor::buffer) > 0;
  };
  for (const OperatorCase& entry : operator_table()) {
    Trial trial({});
    entry.build(trial);
    Reference memory = trial.start;
    for (const Ops& ops : {trial.forward, trial.backward}) {
      for (const Op& op : ops) {
        const Reference before = memory;
        Reference starved = memory;
        std::erase_if(starved.values,
                      [&](const auto& kept) { return !has(reads_of(op), kept.first); });
        memory.run({op});
        starved.run({op});
        for (const Tensor& written : writes_of(op)) {
          bool agree = true;
          for_each_element(written, [&](int sample, const Extent& at, int channel) {
            agree = agree && is_same(memory.at(written, sample, at, channel),
                                     starved.at(written, sample, at, channel));
          });
          EXPECT_TRUE(agree) << entry.name << ": " << name_of(op);
        }
        for (const auto& [buffer, values] : before.values) {
          const bool is_scratch = buffer >= std::ssize(trial.graph.buffers());
          if (is_scratch || has(writes_of(op), buffer)) continue;
          EXPECT_TRUE(std::ranges::equal(
              values, std::span(memory.values[buffer]).first(values.size()), is_same))
              << entry.name << ": " << name_of(op);
        }
      }
    }
  }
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
      "b", trial.convolve("c", trial.variable(1, {3, 3, 3}, 2), 2, {3, 3, 3}))});
  trial.backward.push_back(trial.backward.front());
  EXPECT_THROW(check_gradients(trial), Error);
}

}  // namespace
}  // namespace voxtrain::testing
