#include "convolutions.hpp"

#include <algorithm>

#include "engine_trial.hpp"

namespace voxtrain::cuda {
namespace {

/// All that could change which engine is the fastest, or whether it is right.
std::string machine_of(const cudaDeviceProp& gpu) {
  int driver = 0;
  VOXTRAIN_CUDA(cudaDriverGetVersion, &driver);
  return concat(gpu.name, ", ", gpu.multiProcessorCount, " multiprocessors, cuDNN ",
                cudnn_version(), " for CUDA ", cudnn().cudnnGetCudartVersion(), ", driver ",
                driver);
}

}  // namespace

/// One operation of a program: a problem, its scratch, and in time its memory.
class Convolutions::Bound {
 public:
  Bound(Convolutions& owner, const ConvProblem& problem, Candidates& candidates)
      : owner_(owner),
        launcher_(owner.context_.launcher()),
        problem_(problem),
        candidates_(candidates) {
    filter_ = workspace_.reserve<std::byte>(problem.packed_filter().bytes());
    spots_ = workspace_.reserve<Spot>(most_spot_parts);
    // Room for any candidate, so that the plan of memory does not depend on a timing.
    scratch_ = workspace_.reserve<std::byte>(
        std::ranges::max(candidates.engines, {}, &Engine::workspace_bytes).workspace_bytes);
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_.bytes(); }

  void prepare(const Memory& memory) {
    const int samples = problem_.samples_per_call();
    for (int first = 0; first < problem_.input.batch; first += samples) {
      const auto from_first = [&](const Tensor& tensor) {
        return memory.at(tensor) + tensor.bytes() / tensor.batch * first;
      };
      calls_.push_back(bind_operands(from_first(problem_.input), filter_.in(memory),
                                     from_first(problem_.output), scratch_.in(memory)));
    }
    if (candidates_.chosen == nullptr) {
      const EngineTrial trial{owner_.context_, owner_.handle_.get(), calls_.front(), probe(memory),
                              spots_.in(memory)};
      candidates_.chosen = &trial.choose(candidates_.engines, problem_.description());
      owner_.cache_.add(problem_.description(), candidates_.chosen->name);
    }
  }

  void run(const Memory& memory) const {
    const FilterCopies copies{memory.at<float>(problem_.weights), problem_.weights,
                              filter_.in(memory), problem_.packed_filter()};
    const bool makes_filter = problem_.direction == Direction::weight_gradient;
    if (!makes_filter) pack_filter(launcher_, copies);
    for (const Descriptor& call : calls_) {
      VOXTRAIN_CUDNN(cudnnBackendExecute, owner_.handle_.get(), candidates_.chosen->plan.get(),
                     call.get());
      if (makes_filter) add_packed_filter(launcher_, copies);
    }
  }

 private:
  /// Of the first call.
  [[nodiscard]] Probe probe(const Memory& memory) const {
    const auto operand = [&](const Tensor& tensor) {
      return Probe::Operand{memory.at(tensor), problem_.samples_per_call(), tensor.extent,
                            tensor.pitch};
    };
    const Tensor filter = problem_.packed_filter();
    return {
        operand(problem_.input),  {filter_.in(memory), filter.batch, filter.extent, filter.pitch},
        operand(problem_.output), problem_.stride,
        problem_.padding,         filter.type,
        problem_.direction,       problem_.accumulate};
  }

  Convolutions& owner_;
  Launcher launcher_;
  ConvProblem problem_;
  Candidates& candidates_;
  WorkspaceLayout workspace_;
  WorkspaceLayout::Part<std::byte> filter_;
  WorkspaceLayout::Part<Spot> spots_;
  WorkspaceLayout::Part<std::byte> scratch_;
  std::vector<Descriptor> calls_;
};

Convolutions::Convolutions(Context& context)
    : context_(context),
      handle_(make_cudnn(context.compute())),
      // A choice by rule must not be changed by an earlier one by timing.
      cache_(context.options().deterministic ? Path() : context.options().engine_cache,
             machine_of(context.properties())) {}

Kernel Convolutions::make_kernel(const ConvProblem& problem) {
  Candidates& candidates = candidates_[problem.description()];
  if (candidates.engines.empty()) {
    const EngineRules rules{context_.options().deterministic,
                            context_.properties().totalGlobalMem / 32,
                            cache_.find(problem.description())};
    candidates.engines = find_engines(handle_.get(), problem, rules);
    if (candidates.engines.size() == 1 && candidates.engines.front().name == rules.remembered)
      candidates.chosen = &candidates.engines.front();
  }
  const auto bound = std::make_shared<Bound>(*this, problem, candidates);
  return {bound->workspace_bytes(), [bound](const Memory& memory) { bound->run(memory); },
          [bound](const Memory& memory) { bound->prepare(memory); }};
}

}  // namespace voxtrain::cuda
