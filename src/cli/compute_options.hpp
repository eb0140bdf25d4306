// The options that several commands share: where to compute, with which network, and how to load.
#pragma once

#include "command.hpp"
#include "voxtrain/api/compute.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

Options compute_options();
Options network_options();

inline constexpr Option split_option{
    "split", "N", "ranks that share each sample, or auto: as memory or the batch need (auto)"};
/// Nothing for auto.
std::optional<int> split_from(const Arguments& arguments);

/// Empty unless --model names one.
Path network_file_from(const Arguments& arguments);
NetworkOverrides network_overrides(const Arguments& arguments);

api::ComputeOptions compute_from(const Arguments& arguments);

Options load_options();
LoadOptions load_options_from(const Arguments& arguments);
std::optional<int> loader_threads_from(const Arguments& arguments);

}  // namespace voxtrain
