// Stands in for the CUDA device in a build without the toolkit.
#include "voxtrain/base/error.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"

namespace voxtrain {
namespace {

constexpr const char* why_not =
    "this voxtrain was built without CUDA; to use a GPU, put nvcc on PATH and run `make clean all`";

}  // namespace

GpuSearch find_gpu(int /*node_rank*/, bool /*needs_nccl*/) { return {.why_not = why_not}; }

std::unique_ptr<Device> make_cuda_device(const CudaOptions& /*options*/, Mesh& /*ranks*/) {
  fail(why_not);
}

std::string cudnn_device_properties(int /*ordinal*/) { fail(why_not); }

std::map<std::string, std::string> cuda_versions() { return {}; }

}  // namespace voxtrain
