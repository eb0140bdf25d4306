// Where and how the ranks compute.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "voxtrain/cluster/cores.hpp"
#include "voxtrain/graph/device.hpp"

namespace voxtrain::api {

enum class DeviceKind : std::uint8_t { cpu, cuda };

/// What is empty is chosen for the hardware.
struct ComputeOptions {
  std::optional<DeviceKind> device;
  std::optional<DType> precision;
  std::optional<int> threads;
  bool is_deterministic = false;
  bool captures = true;              ///< a step as a CUDA graph
  std::optional<Path> engine_cache;  ///< an empty path for none
  bool shares_gpu = false;
};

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

/// Logs what it chose. The device works with the ranks of `crew`, if that is given.
Compute choose_compute(Cluster& cluster, const ComputeOptions& options, Cluster* crew = nullptr);

/// Of the program and its libraries, by name.
std::map<std::string, std::string> versions();

}  // namespace voxtrain::api
