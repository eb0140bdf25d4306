#include "libraries.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain::cuda {
namespace {

/// Both libraries number their releases as major × 10000 + minor × 100 + patch.
std::string show_version(std::size_t code) {
  return concat(code / 10000, '.', code / 100 % 100, '.', code % 100);
}

int version_code(const NcclLibrary& library) {
  int code = 0;
  require(library.ncclGetVersion(&code) == ncclSuccess, "ncclGetVersion failed");
  return code;
}

/// The folders of libraries in NVIDIA's wheels, which PyTorch brings. Only Python knows where its
/// packages are. The script takes the working folder off its path before it imports anything.
std::vector<std::string> wheel_folders() {
  constexpr const char* command =
      R"(python3 -c 'import sys; sys.path = [p for p in sys.path if p]; import glob; )"
      R"(print(*(f for p in sys.path for f in sorted(glob.glob(glob.escape(p) + "/nvidia/*/lib"))), )"
      R"(sep=":", end="")' 2>/dev/null </dev/null)";
  std::FILE* started = popen(command, "r");  // NOLINT(bugprone-command-processor): it is constant
  if (started == nullptr) return {};
  const Handle<std::FILE*, [](std::FILE* pipe) { return pclose(pipe); }> python(started);
  std::string folders;
  for (std::array<char, 4096> part{}; std::fgets(part.data(), part.size(), started) != nullptr;)
    folders += part.data();
  return split(folders, ':');
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name, const std::string& file, const char* folder)
    : name_(name) {
  std::string cause;
  const auto try_file = [&](const std::string& path) {
    if (handle_ != nullptr) return;
    handle_ = dlopen(path.c_str(), RTLD_NOW);
    if (handle_ == nullptr && cause.empty()) cause = dlerror();
  };
  const auto try_folders = [&](const std::vector<std::string>& folders) {
    for (const std::string& place : folders) {
      if (!place.empty() && access((place + '/' + file).c_str(), F_OK) == 0)
        try_file(place + '/' + file);
    }
  };
  try_folders(split(environment("VOXTRAIN_CUDA_LIBRARIES").value_or(""), ':'));
  try_folders({folder});
  try_file(file);
  if (handle_ == nullptr) {
    static const std::vector<std::string> wheels = wheel_folders();
    try_folders(wheels);
  }
  require(handle_ != nullptr, name, " cannot be loaded (", cause,
          "); load its module, put a python3 with PyTorch for CUDA ", CUDART_VERSION / 1000,
          " on PATH, or name the folder of ", file, " in VOXTRAIN_CUDA_LIBRARIES");
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  require(address != nullptr, name_, " lacks ", name, "; load a newer release");
  return address;
}

const CudnnLibrary& cudnn() {
  static const CudnnLibrary library = [] {
    const CudnnLibrary found("cuDNN", "libcudnn.so.9", VOXTRAIN_CUDNN_FOLDER);
    require(found.cudnnGetVersion() >= 91600, "cuDNN ", show_version(found.cudnnGetVersion()),
            " can miscompute 3-D convolutions; name the folder of 9.16 or later in "
            "VOXTRAIN_CUDA_LIBRARIES");
    require(found.cudnnGetCudartVersion() / 1000 == CUDART_VERSION / 1000,
            "this cuDNN is for CUDA ", found.cudnnGetCudartVersion() / 1000,
            "; name the folder of one for CUDA ", CUDART_VERSION / 1000,
            " in VOXTRAIN_CUDA_LIBRARIES");
    return found;
  }();
  return library;
}

const NcclLibrary& nccl() {
  static const NcclLibrary library = [] {
    // Unless the user has chosen. Before NCCL 2.32, a replayed graph's registered buffers can hang
    // across nodes (NCCL's issue 2389), and our in-place sums gain nothing by them.
    require(setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", 0) == 0 &&
                setenv("NCCL_GRAPH_REGISTER", "0", 0) == 0,
            "setenv failed");
    const NcclLibrary found("NCCL", "libnccl.so.2", VOXTRAIN_NCCL_FOLDER);
    require(version_code(found) >= 21800, "NCCL ", show_version(version_code(found)),
            " is too old; name the folder of 2.18 or later in VOXTRAIN_CUDA_LIBRARIES");
    return found;
  }();
  return library;
}

std::string cudnn_version() { return show_version(cudnn().cudnnGetVersion()); }

std::string nccl_version() { return show_version(nccl_version_code()); }

int nccl_version_code() { return version_code(nccl()); }

bool nccl_orders_launches() {
  static const bool orders =
      nccl_version_code() >= 22600 && environment("NCCL_LAUNCH_ORDER_IMPLICIT") == "1";
  return orders;
}

}  // namespace voxtrain::cuda
