#pragma once

#include "context.hpp"

namespace voxtrain::cuda {

/// Runs directly the first time, so that libraries load and connect; the second time, it is
/// captured as a CUDA graph, and from then on a run is one launch.
class CudaProgram final : public Program {
 public:
  /// A kernel for each of `ops`.
  CudaProgram(Context& context, const Ops& ops, std::vector<Kernel> kernels, const Memory& memory);

  void run() override;
  std::vector<double> profile() override;

 private:
  /// Records `marks[i + 1]` after operation i, if there are marks.
  void enqueue(const std::vector<Event>& marks = {});
  void capture();

  Context& context_;
  Ops ops_;
  std::vector<Kernel> kernels_;
  const Memory& memory_;
  bool has_run_ = false;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> replay_;
};

/// Names a span of time in Nsight Systems.
class ProfilerRange {
 public:
  explicit ProfilerRange(const char* name);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();
};

}  // namespace voxtrain::cuda
