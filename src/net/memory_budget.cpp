#include "voxtrain/net/budget.hpp"

#include <cmath>
#include <numeric>

#include "given.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {

std::int64_t nominal_step_bytes(const NetworkPlan& network) {
  // Libraries' scratch, crops, and the halos and the copies of the weights in a split.
  constexpr double with_the_rest = 1.2;
  const TrainingGraph step({.network = network}, {.channel_multiple = gpu_channel_multiple});
  return std::llround(with_the_rest * static_cast<double>(plan_memory(step.graph).bytes));
}

Extent patch_for_memory(const NetworkPlan& planned, const DataShape& data,
                        NetworkOverrides overrides, std::int64_t bytes) {
  const NetworkPlan chosen =
      overrides.given ? with_overrides(planned, data.spacing, overrides) : planned;
  const auto patch_at = [&](double doublings) {
    const Extent sides = plan_network(data, std::exp2(doublings)).patch;
    return chosen.given ? patch_near(chosen, sides) : sides;
  };
  const auto bytes_at = [&](double doublings) {
    overrides.patch = patch_at(doublings);
    return nominal_step_bytes(with_overrides(planned, data.spacing, overrides));
  };
  // Of the usual patch's activations.
  double fitting = -4;
  double too_many = 12;
  const std::int64_t least = bytes_at(fitting);
  require<UsageError>(least <= bytes, "--plan-memory: the smallest plan takes ", show_bytes(least),
                      "; give at least that, or --patch-size and --channels instead");
  while (too_many - fitting > 0.02) {
    const double middle = std::midpoint(fitting, too_many);
    (bytes_at(middle) <= bytes ? fitting : too_many) = middle;
  }
  return patch_at(fitting);
}

}  // namespace voxtrain
