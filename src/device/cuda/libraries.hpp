// NVIDIA's libraries are loaded when first needed, so the program also starts on nodes without
// them.
#pragma once

#include <cudnn.h>
#include <nccl.h>

#include <string>

namespace voxtrain::cuda {

class SharedLibrary {
 public:
  /// Takes the first `file` that loads: from the folders in VOXTRAIN_CUDA_LIBRARIES, from the
  /// `folder` where the build found it, by the loader's own search, or from python3's wheels.
  SharedLibrary(const char* name, const std::string& file, const char* folder);

 protected:
  [[nodiscard]] void* symbol(const char* name) const;

 private:
  const char* name_;
  void* handle_ =
      nullptr;  ///< never closed: these libraries have threads and exit handlers of their own
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a member
#define VOXTRAIN_IMPORT(function) \
  decltype(&::function) function = reinterpret_cast<decltype(&::function)>(symbol(#function))
// NOLINTEND(bugprone-macro-parentheses)

struct CudnnLibrary : SharedLibrary {
  using SharedLibrary::SharedLibrary;
  VOXTRAIN_IMPORT(cudnnGetVersion);
  VOXTRAIN_IMPORT(cudnnGetCudartVersion);
  VOXTRAIN_IMPORT(cudnnGetErrorString);
  VOXTRAIN_IMPORT(cudnnGetLastErrorString);
  VOXTRAIN_IMPORT(cudnnCreate);
  VOXTRAIN_IMPORT(cudnnDestroy);
  VOXTRAIN_IMPORT(cudnnSetStream);
  VOXTRAIN_IMPORT(cudnnBackendCreateDescriptor);
  VOXTRAIN_IMPORT(cudnnBackendDestroyDescriptor);
  VOXTRAIN_IMPORT(cudnnBackendSetAttribute);
  VOXTRAIN_IMPORT(cudnnBackendGetAttribute);
  VOXTRAIN_IMPORT(cudnnBackendFinalize);
  VOXTRAIN_IMPORT(cudnnBackendExecute);
};

struct NcclLibrary : SharedLibrary {
  using SharedLibrary::SharedLibrary;
  VOXTRAIN_IMPORT(ncclGetVersion);
  VOXTRAIN_IMPORT(ncclGetErrorString);
  VOXTRAIN_IMPORT(ncclGetLastError);
  VOXTRAIN_IMPORT(ncclGetUniqueId);
  VOXTRAIN_IMPORT(ncclCommInitRankConfig);
  VOXTRAIN_IMPORT(ncclCommGetAsyncError);
  VOXTRAIN_IMPORT(ncclCommFinalize);
  VOXTRAIN_IMPORT(ncclCommDestroy);
  VOXTRAIN_IMPORT(ncclCommAbort);
  VOXTRAIN_IMPORT(ncclAllReduce);
  VOXTRAIN_IMPORT(ncclReduce);
  VOXTRAIN_IMPORT(ncclBroadcast);
  VOXTRAIN_IMPORT(ncclSend);
  VOXTRAIN_IMPORT(ncclRecv);
  VOXTRAIN_IMPORT(ncclGroupStart);
  VOXTRAIN_IMPORT(ncclGroupEnd);
};

/// Each throws, with the remedy, if its library is missing or unfit.
const CudnnLibrary& cudnn();
const NcclLibrary& nccl();

std::string cudnn_version();
std::string nccl_version();
/// As major × 10000 + minor × 100 + patch.
int nccl_version_code();
/// Whether NCCL starts different communicators' work in the order in which the host gave it.
bool nccl_orders_launches();

}  // namespace voxtrain::cuda
