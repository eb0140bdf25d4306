#pragma once

#include "voxtrain/graph/device.hpp"

namespace voxtrain::testing {

/// Holds a whole network on `device` to tests/fixtures/networks.h5, in fp32: its outputs, every
/// gradient, and the losses of six steps with each optimiser.
void check_against_pytorch(Device& device);

/// Holds three of Muon's steps on filters of several shapes to tests/fixtures/muon.h5.
void check_muon_against_pytorch(Device& device);

/// Holds the losses of findings and numbers, and their gradients, to tests/fixtures/answers.h5.
void check_answers_against_pytorch(Device& device);

/// Holds each loss of masks with labels that were not drawn, and its gradient, to
/// tests/fixtures/undrawn.h5.
void check_undrawn_against_pytorch(Device& device);

}  // namespace voxtrain::testing
