// The pretended machine, and the way in to the libraries' stand-ins.
#include <cstdio>
#include <map>
#include <utility>

#include "harness.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/text.hpp"

namespace voxtrain::harness {
namespace {

std::string violation;

}  // namespace

Settings& settings() {
  static Settings current{
      .visible_gpus = static_cast<int>(environment_integer("HARNESS_GPUS").value_or(8)),
      .nccl_fault = environment("HARNESS_NCCL_FAULT").value_or("")};
  return current;
}

Counts& counts() {
  static Counts current;
  return current;
}

void violate(const std::string& what) {
  if (violation.empty()) violation = what;
}

bool is_violated() { return !violation.empty(); }

std::string take_violation() { return std::exchange(violation, {}); }

}  // namespace voxtrain::harness

using namespace voxtrain::harness;

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name): CUDA's and the linker's names

extern "C" void* __real_dlsym(void* library, const char* name);

extern "C" void* __wrap_dlsym(void* library, const char* name) {
  void* real = __real_dlsym(library, name);
  if (std::string_view(name).starts_with("cudnn")) return cudnn_symbol(name, real, library);
  return std::string_view(name).starts_with("cublas") ? cublas_symbol(name, real)
                                                      : nccl_symbol(name, real);
}

const char* cudaGetErrorString(cudaError_t error) {
  static std::string text;
  text = error == cudaErrorLaunchFailure ? "the harness caught " + violation
                                         : voxtrain::concat("CUDA error ", error);
  return text.c_str();
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (settings().visible_gpus == 0) return cudaErrorNoDevice;
  *count = settings().visible_gpus;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal) {
  return ordinal < settings().visible_gpus ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  *properties = {.name = "host harness, not a GPU"};
  properties->uuid.bytes[0] =
      static_cast<char>(ordinal + voxtrain::environment_integer("HARNESS_FIRST_GPU").value_or(0));
  properties->major = 9;
  properties->multiProcessorCount = settings().multiprocessors;
  std::size_t free = 0;
  return cudaMemGetInfo(&free, &properties->totalGlobalMem);
}

cudaError_t cudaDeviceGetPCIBusId(char* address, int length, int ordinal) {
  return std::snprintf(address, length, "FFFF:%02X:00.0", ordinal) > 0 ? cudaSuccess
                                                                       : cudaErrorInvalidValue;
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
