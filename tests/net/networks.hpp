#pragma once

#include "support/support.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain::testing {

inline NetworkPlan hippocampus() { return plan_network({{1, 1, 1}, {36, 50, 35}, 1, 3}); }

inline TrainingGraph small_step() {
  return {{.network = hippocampus(), .largest_crop = Extent{44, 60, 48}, .ranks = 2},
          {.bucket_bytes = 1U << 21U}};
}

}  // namespace voxtrain::testing
