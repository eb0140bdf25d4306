// How many ranks share a sample.
#pragma once

#include <functional>

#include "voxtrain/graph/split.hpp"
#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// For one of `parts`, which must be possible. The last part is the largest.
Split split_of(const NetworkPlan& network, int parts, int part);

/// The fewest parts that divide the ranks, and the patch, and leave at most `most_replicas`; and
/// whose largest part `fits` its device, or failing that the most. Parts that were `chosen` stand,
/// if they are possible.
int choose_parts(const NetworkPlan& network, int ranks, std::optional<int> chosen,
                 int most_replicas, const std::function<bool(const Split&)>& fits);

/// "each sample over 2 ranks, as 64+64 slices along z; 3 replicas"
std::string show(const Split& split, const Extent& patch, int replicas);

}  // namespace voxtrain
