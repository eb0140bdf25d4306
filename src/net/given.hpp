// Fitting a plan to a network that the user gives.
#pragma once

#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// The patch nearest to `sides` that the plan's network takes. Its coarsest grid keeps two voxels.
Extent patch_near(const NetworkPlan& plan, const Extent& sides);

/// `with_overrides`, where the plan has a given network or is to get one.
NetworkPlan with_given(NetworkPlan plan, const Spacing& spacing, const NetworkOverrides& overrides);

/// Refuses a network that cannot run on the plan's patch, or does not give what the task needs.
void check_given(const NetworkPlan& plan);

}  // namespace voxtrain
