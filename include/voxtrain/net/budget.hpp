// The spacing, patch and network that make the most of a run's arithmetic and memory.
#pragma once

#include <span>

#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// A label as it usually is. All is in millimetres, along each axis.
struct Structure {
  Spacing thickness{};  ///< the mean length of a straight line through it
  Spacing span{};
  Spacing centre{};  ///< from the middle of its scan
};

/// Of forward and backward, for one sample.
double training_flops(const NetworkPlan& network);

// What one sample should cost.

/// A budget goes in equal measure to more samples and to dearer ones.
double sample_flops_in_budget(double flops);
/// Where samples are scarce and time is not, each is worth more.
double sample_flops_in_samples(double samples);

struct Allowance {
  double sample_flops = 0;
  bool may_coarsen = true;
  double room = 1;  ///< how many times the median case's sides hold most cases
};

struct Fitted {
  Spacing spacing{};
  NetworkPlan network;
  std::string reason;
};

/// `planned`, if that is allowed and its patch holds the structures. Otherwise the spacing grows
/// until a patch that is allowed shows a whole scan, if they are thick enough for that; or else
/// until it shows them with their surroundings, or the thinnest would suffer.
Fitted fit_to_budget(const NetworkPlan& planned, const DataShape& data,
                     std::span<const Structure> structures, const Allowance& allowance);

/// What a step is planned to take, with two samples in bf16 or one in fp32. It is the same for
/// every device, so that a plan repeats.
std::int64_t nominal_step_bytes(const NetworkPlan& network);

/// The largest patch, up to the median case, with which `planned` takes at most `bytes`. The
/// network deepens with it.
Extent patch_for_memory(const NetworkPlan& planned, const DataShape& data,
                        NetworkOverrides overrides, std::int64_t bytes);

}  // namespace voxtrain
