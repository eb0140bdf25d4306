// The options that several commands share: where and how to compute, and with which network.
#pragma once

#include <memory>

#include "command.hpp"
#include "voxtrain/cluster/cores.hpp"
#include "voxtrain/graph/device.hpp"
#include "voxtrain/net/plan.hpp"

namespace voxtrain {

Options compute_options();
Options network_options();

inline constexpr Option split_option{
    "split", "N", "ranks that share each sample, or auto: as memory or the batch need (auto)"};
/// Nothing for auto.
std::optional<int> split_from(const Arguments& arguments);

NetworkOverrides network_overrides(const Arguments& arguments);

struct Compute {
  std::unique_ptr<Device> device;
  DType precision = DType::f32;
  CoreShare cores;
  int threads = 1;
  std::string gpu_address;  ///< on the PCI bus; empty on the CPU
  int visible_gpus = 0;

  [[nodiscard]] const char* precision_name() const {
    return precision == DType::bf16 ? "bf16" : "fp32";
  }
};

/// Collective. Prints what it chose.
/// The device works with the ranks of `crew`, if that is given.
Compute choose_compute(const Arguments& arguments, Cluster& cluster, Cluster* crew = nullptr);

}  // namespace voxtrain
