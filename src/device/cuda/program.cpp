#include "program.hpp"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

template <class Known>
bool has(const Ops& ops) {
  return std::ranges::any_of(ops, [](const Op& op) { return std::holds_alternative<Known>(op); });
}

const char* phase_of(const Ops& ops) {
  if (has<Update>(ops)) return "update";
  if (has<AccumulateWindow>(ops)) return "predict window";
  return has<AllReduce>(ops) ? "forward, backward and all-reduce" : "forward and backward";
}

}  // namespace

ProfilerRange::ProfilerRange(const char* name) { nvtxRangePushA(name); }

ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

CudaProgram::CudaProgram(Context& context, const Ops& ops, std::vector<Kernel> kernels,
                         const Memory& memory)
    : context_(context), ops_(ops), kernels_(std::move(kernels)), memory_(memory) {}

void CudaProgram::enqueue(const std::vector<Event>& marks) {
  for (std::size_t i = 0; i < ops_.size(); ++i) {
    const ProfilerRange range(std::string(name_of(ops_[i])).c_str());
    kernels_[i].run(memory_);
    if (!marks.empty()) VOXTRAIN_CUDA(cudaEventRecord, marks[i + 1].get(), context_.compute());
  }
}

void CudaProgram::capture() {
  // Thread-local, since loader threads go on meanwhile.
  VOXTRAIN_CUDA(cudaStreamBeginCapture, context_.compute(), cudaStreamCaptureModeThreadLocal);
  cudaGraph_t captured = nullptr;
  try {
    enqueue();
  } catch (const Error& error) {
    // Until the capture ends, every other call on this thread would fail too.
    if (cudaStreamEndCapture(context_.compute(), &captured) == cudaSuccess)
      static_cast<void>(cudaGraphDestroy(captured));
    static_cast<void>(cudaGetLastError());
    fail("while capturing a CUDA graph, ", error.what(), "; try --no-capture");
  }
  VOXTRAIN_CUDA(cudaStreamEndCapture, context_.compute(), &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  cudaGraphExec_t replay = nullptr;
  // With their streams' priorities, sums start as soon as they can instead of behind convolutions.
  VOXTRAIN_CUDA(cudaGraphInstantiateWithFlags, &replay, captured,
                cudaGraphInstantiateFlagUseNodePriority);
  replay_ = decltype(replay_)(replay);
}

void CudaProgram::run() {
  const ProfilerRange range(phase_of(ops_));
  if (!std::exchange(has_run_, true) || !context_.options().capture) {
    enqueue();
    return;
  }
  if (!replay_) capture();
  VOXTRAIN_CUDA(cudaGraphLaunch, replay_.get(), context_.compute());
}

std::vector<double> CudaProgram::profile() {
  std::vector<Event> marks(ops_.size() + 1);
  std::ranges::generate(marks, [] { return make_event(true); });
  VOXTRAIN_CUDA(cudaEventRecord, marks.front().get(), context_.compute());
  enqueue(marks);
  context_.synchronise();
  std::vector<double> seconds(ops_.size());
  for (std::size_t i = 0; i < ops_.size(); ++i)
    seconds[i] = seconds_between(marks[i], marks[i + 1]);
  return seconds;
}

}  // namespace voxtrain::cuda
