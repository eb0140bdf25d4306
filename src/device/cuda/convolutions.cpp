#include "convolutions.hpp"

#include <algorithm>

#include "cudnn_engines.hpp"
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

Convolutions::Convolutions(Context& context)
    : context_(context),
      handle_(make_cudnn(context.compute())),
      // A choice by rule must neither change one by timing, nor be changed by it.
      cache_(context.options().deterministic || context.options().view
                 ? Path()
                 : context.options().engine_cache,
             machine_of(context.properties())) {}

Convolutions::Candidates& Convolutions::candidates_for(const ConvProblem& problem) {
  Candidates& candidates = candidates_[problem.description()];
  if (!candidates.engines.empty()) return candidates;
  const std::string remembered = cache_.find(problem.description());
  candidates.engines = cudnn_engines(context_, handle_.get(), problem, remembered);
  if (candidates.engines.size() == 1 && candidates.engines.front()->name() == remembered)
    candidates.chosen = candidates.engines.front().get();
  return candidates;
}

Kernel Convolutions::make_kernel(const ConvProblem& problem) {
  Candidates& candidates = candidates_for(problem);
  // Room for any candidate, so that the plan of memory does not depend on a timing.
  std::size_t largest = 0;
  for (const auto& engine : candidates.engines)
    largest = std::max(largest, engine->workspace_bytes());
  WorkspaceLayout workspace;
  workspace.reserve<std::byte>(largest);
  const auto spots = workspace.reserve<Spot>(most_spot_parts);

  const auto bound = std::make_shared<std::function<void()>>();
  return {workspace.bytes(), [bound](const Memory& /*memory*/) { (*bound)(); },
          [=, this, &candidates](const Memory& memory) {
            if (candidates.chosen == nullptr) {
              const EngineTrial trial{context_, problem, memory, spots.in(memory)};
              candidates.chosen = &trial.choose(candidates.engines);
              cache_.add(problem.description(), candidates.chosen->name());
            }
            *bound = candidates.chosen->bind(problem, memory);
          }};
}

}  // namespace voxtrain::cuda
