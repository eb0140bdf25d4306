#pragma once

#include "harness/harness.hpp"
#include "operators/table.hpp"
#include "support/support.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"

namespace voxtrain::testing {

class UnderHarness : public ::testing::Test {
 protected:
  void TearDown() override {
    harness::settings() = {};
    EXPECT_EQ(harness::take_violation(), "");
  }

  std::unique_ptr<Device> make_device(const CudaOptions& options = {.deterministic = true}) {
    return make_cuda_device(options, alone);
  }

  static void check_case(const OperatorCase& entry, DType type, Device& device) {
    Trial trial({type, device.traits().channel_multiple});
    entry.build(trial);
    check_on_device(trial, device);
  }

  static const OperatorCase& case_named(const std::string& name) {
    return *std::ranges::find(operator_table(), name, &OperatorCase::name);
  }

  Alone alone;
};

}  // namespace voxtrain::testing
