#pragma once

#include <vector>

#include "voxtrain/graph/device.hpp"

namespace voxtrain::testing {

/// Four steps of a small U-Net, each with its own batch and learning rate, which go to the device
/// through staging memory while earlier steps are still queued. Gradients pass through all-reduces.
struct WholeSteps {
  std::vector<float> losses;
  std::vector<float> parameters;
};

constexpr double tolerance_in(DType precision) { return precision == DType::bf16 ? 2e-3 : 2e-5; }

WholeSteps steps_on_device(Device& device, DType precision,
                           Optimiser::Kind optimiser = Optimiser::Kind::nesterov);
WholeSteps steps_in_reference(const DeviceTraits& traits, DType precision,
                              Optimiser::Kind optimiser = Optimiser::Kind::nesterov);

/// Throws unless the losses agree to `tolerance`, and the steps' total changes to the parameters to
/// fifteen times that, relative to their size.
void check_close(const WholeSteps& actual, const WholeSteps& expected, double tolerance);

}  // namespace voxtrain::testing
