#include "libraries.hpp"

#include <dlfcn.h>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

/// Both libraries number their releases as major × 10000 + minor × 100 + patch.
std::string show_version(std::size_t code) {
  return concat(code / 10000, '.', code / 100 % 100, '.', code % 100);
}

int nccl_version_code(const NcclLibrary& library) {
  int code = 0;
  require(library.ncclGetVersion(&code) == ncclSuccess, "ncclGetVersion failed");
  return code;
}

}  // namespace

SharedLibrary::SharedLibrary(const char* name, const char* file, const char* folder)
    : name_(name), handle_(dlopen(concat(folder, '/', file).c_str(), RTLD_NOW)) {
  if (handle_ == nullptr) handle_ = dlopen(file, RTLD_NOW);
  if (handle_ == nullptr)
    fail(name, " cannot be loaded (", dlerror(), "); load its module, or add the folder of ", file,
         " to LD_LIBRARY_PATH");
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
            " can miscompute 3-D convolutions; build with CUDNN_ROOT set to 9.16 or later");
    require(found.cudnnGetCudartVersion() / 1000 == CUDART_VERSION / 1000,
            "this cuDNN is for CUDA ", found.cudnnGetCudartVersion() / 1000,
            "; build with CUDNN_ROOT set to one for CUDA ", CUDART_VERSION / 1000);
    return found;
  }();
  return library;
}

const NcclLibrary& nccl() {
  static const NcclLibrary library = [] {
    const NcclLibrary found("NCCL", "libnccl.so.2", VOXTRAIN_NCCL_FOLDER);
    require(nccl_version_code(found) >= 21800, "NCCL ", show_version(nccl_version_code(found)),
            " is too old; build with NCCL_ROOT set to 2.18 or later");
    return found;
  }();
  return library;
}

std::string cudnn_version() { return show_version(cudnn().cudnnGetVersion()); }

std::string nccl_version() { return show_version(nccl_version_code(nccl())); }

}  // namespace voxtrain::cuda
