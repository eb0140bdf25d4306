#pragma once

#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// Of forward and backward, for one sample.
double training_flops(const NetworkPlan& network);

/// A short run learns more from many samples through a small network than from few through the
/// planned one. So this halves the widths, and then shrinks the patch, until `flops` buy enough.
NetworkPlan fit_to_budget(const NetworkPlan& planned, const Spacing& spacing, double flops);

}  // namespace voxtrain
