#include <set>
#include "net/networks.hpp"

#include "voxtrain/graph/muon.hpp"

namespace voxtrain::testing {
namespace {

TEST(Muon, StepsEveryFilterButTheFirstAndTheHeads) {
  const TrainingGraph step({.network = hippocampus(), .optimiser = {Optimiser::Kind::muon}}, {});
  std::vector<std::string> left_to_adamw;
  for (const Parameter& parameter : step.parameters.list()) {
    if (std::ranges::count(step.state.filters, parameter.values.offset, &Tensor::offset) != 1 &&
        parameter.is_filter())
      left_to_adamw.push_back(parameter.name);
  }
  EXPECT_EQ(join(left_to_adamw, " "), "encoder.0.0.conv.weight head.1.weight head.0.weight");
  EXPECT_TRUE(std::ranges::is_sorted(step.state.filters, {}, &Tensor::offset));
}

TEST(Muon, DealsEachFilterOnceAndEvenly) {
  const TrainingGraph step({.network = plan_network({{1, 1, 1}, {128, 128, 128}}),
                            .optimiser = {Optimiser::Kind::muon},
                            .ranks = 4},
                           {});
  std::vector<double> products(4);
  std::set<std::int64_t> dealt;
  std::int64_t counted = 0;
  for (int rank = 0; rank < 4; ++rank) {
    for (const muon::Segment& filter : muon::own_filters(step.state, rank)) {
      EXPECT_TRUE(dealt.insert(filter.first).second);
      products[rank] += 1.0 * filter.rows * filter.count;
    }
    for (const Share& run : muon::counted_runs(step.state, rank)) counted += run.count;
  }
  EXPECT_EQ(counted, step.state.parameters.elements());
  EXPECT_EQ(dealt.size(), step.state.filters.size());
  EXPECT_LT(std::ranges::max(products), 1.25 * std::ranges::min(products));
}

}  // namespace
}  // namespace voxtrain::testing
