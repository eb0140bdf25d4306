#pragma once

#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// The nodes of the plan's architecture and stages, along the patch's own axes.
Network preset_network(const NetworkPlan& plan);

}  // namespace voxtrain
