#pragma once

#include <set>

#include "voxtrain/device/cuda/cuda_device.hpp"

namespace voxtrain::testing {

/// Holds each view of the operator table's cases for them to the table's results, and throws if one
/// differs. Returns those that it met, as "DIRECTION VIEW".
std::set<std::string> check_views(const std::function<std::unique_ptr<Device>(CudaOptions)>& make);

}  // namespace voxtrain::testing
