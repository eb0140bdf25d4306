#pragma once

#include "run.hpp"
#include "voxtrain/feed/sampler.hpp"
#include "voxtrain/net/training_graph.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {

/// How the run's samples are drawn, until its next checkup.
SamplerSpec sampling_of(const Run& run, const Split& split);

/// What one rank trains with, fitted to its device and its memory.
struct Workload {
  /// Collective. Divides the ranks, and opens the store's cases.
  Workload(Cluster& cluster, Device& device, const Invocation& options, const Run& run);

  /// What the sampler draws from.
  [[nodiscard]] const CaseSource& samples() const { return coarse ? *coarse : *source; }

  Split split;
  std::unique_ptr<CaseSource> source;
  std::unique_ptr<CaseSource> coarse;  ///< if the run is coarser than its store
  StepSpec step;                       ///< empty if the run is trained
  int loader_threads = 1;
};

}  // namespace voxtrain
