#pragma once

#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// What a step is planned to take, with two samples in bf16 or one in fp32. It is the same for
/// every device, so that a plan repeats.
std::int64_t nominal_step_bytes(const NetworkPlan& network);

/// The largest patch, up to the median case, with which `planned` takes at most `bytes`. The
/// network deepens with it.
Extent patch_for_memory(const NetworkPlan& planned, const DataShape& data,
                        NetworkOverrides overrides, std::int64_t bytes);

}  // namespace voxtrain
