#include <algorithm>

#include "descriptor.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"

namespace voxtrain {
namespace {

std::string show_cuda_version(int code) { return concat(code / 1000, '.', code / 10 % 100); }

/// Zero if there is no driver. The runtime's other calls give one error for that and for an old
/// one.
int driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

Gpu usable_gpu(int node_rank) {
  require(driver_version() > 0, "there is no NVIDIA driver");
  Gpu gpu;
  const cudaError_t status = cudaGetDeviceCount(&gpu.visible);
  require(status != cudaErrorInsufficientDriver, "the NVIDIA driver is for CUDA ",
          show_cuda_version(driver_version()), "; update it, or build with a toolkit older than ",
          show_cuda_version(CUDART_VERSION));
  if (status != cudaErrorNoDevice) cuda::check(status, "cudaGetDeviceCount");
  require(
      gpu.visible > 0,
      "no GPU is visible; ask Slurm for some with --gpus-per-node, and check CUDA_VISIBLE_DEVICES");

  gpu.ordinal = node_rank % gpu.visible;
  cudaDeviceProp properties{};
  VOXTRAIN_CUDA(cudaGetDeviceProperties, &properties, gpu.ordinal);
  gpu.name = properties.name;
  require(properties.major >= 8, "the ", gpu.name, " has compute capability ", properties.major,
          '.', properties.minor, "; use a GPU of 8.0 (A100) or later");
  std::ranges::copy(properties.uuid.bytes, gpu.uuid.begin());
  std::array<char, 32> address{};
  VOXTRAIN_CUDA(cudaDeviceGetPCIBusId, address.data(), address.size(), gpu.ordinal);
  gpu.pci_address = lower_case(address.data());
  return gpu;
}

}  // namespace

GpuSearch find_gpu(int node_rank, bool needs_nccl) try {
  const Gpu gpu = usable_gpu(node_rank);
  cuda::cudnn();
  if (needs_nccl) cuda::nccl();
  return {.gpu = gpu, .has_driver = true};
} catch (const Error& error) {
  return {.why_not = error.what(), .has_driver = driver_version() > 0};
}

std::string cudnn_device_properties(int ordinal) {
  return cuda::Descriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
      .set(CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, std::int32_t{ordinal})
      .finalize()
      .text(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION);
}

std::map<std::string, std::string> cuda_versions() {
  std::map<std::string, std::string> versions{{"cuda", show_cuda_version(CUDART_VERSION)}};
  if (driver_version() == 0) return versions;
  versions["cuda_driver"] = show_cuda_version(driver_version());
  for (const auto& [name, version] :
       {std::pair{"cudnn", &cuda::cudnn_version}, {"nccl", &cuda::nccl_version}}) {
    try {
      versions[name] = version();
    } catch (const Error& error) {
      versions[name] = concat("unusable: ", error.what());
    }
  }
  return versions;
}

}  // namespace voxtrain
