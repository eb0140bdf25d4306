// cuDNN for convolutions, cuBLAS for Muon, NCCL between ranks, and our own kernels for the rest.
// Nothing here needs NVIDIA's headers, and a build without the toolkit has these functions too.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "voxtrain/base/files.hpp"
#include "voxtrain/graph/device.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain {

struct Gpu {
  int ordinal = 0;
  int visible = 0;  ///< how many this process sees
  std::string name;
  std::string pci_address;  ///< as Linux spells it
  std::array<char, 16> uuid{};
};

struct GpuSearch {
  std::optional<Gpu> gpu;
  std::string why_not;
  /// There is a driver, so the user probably meant to use a GPU.
  bool has_driver = false;
};

/// The GPU for a node's rank `node_rank`, whether the launcher shows each rank all of the node's
/// GPUs or only its own. Also checks that cuDNN loads, and NCCL if it is needed.
GpuSearch find_gpu(int node_rank, bool needs_nccl);

/// How the engine of one convolution was chosen.
struct TrialRecord {
  std::string convolution;
  std::string chosen;
  /// Of each candidate, the fastest first. It is infinite if the candidate was not timed.
  std::vector<std::pair<std::string, double>> seconds;
};

struct CudaOptions {
  int ordinal = 0;
  /// Engines are chosen by rule, among those that repeat bit for bit, instead of by timing.
  bool deterministic = false;
  /// Programs replay as CUDA graphs.
  bool capture = true;
  /// The longest wait for the GPU.
  double deadline_seconds = 600;
  /// Where the choices among timed engines are kept from job to job, if anywhere.
  Path engine_cache;
  /// The ranks are on one GPU, which NCCL allows only if it takes them for separate machines.
  bool shares_gpu = false;
  /// For checks: a convolution that has so many views takes the one in this place, untimed.
  std::optional<std::size_t> view;
  std::function<void(const TrialRecord&)> on_trial;
};

/// Collective: with several ranks, it starts NCCL and checks its sums.
std::unique_ptr<Device> make_cuda_device(const CudaOptions& options, Mesh& ranks);

/// The card as cuDNN describes it in JSON, which lets it plan for that card on a machine without
/// one.
std::string cudnn_device_properties(int ordinal);

/// Of the libraries that load here.
std::map<std::string, std::string> cuda_versions();

}  // namespace voxtrain
