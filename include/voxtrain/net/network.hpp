#pragma once

#include <vector>

#include "voxtrain/graph/layers.hpp"
#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// The plan's nodes as a file has them: a 2-D network has no first axis, and a head may leave its
/// channels to the task. A U-Net's outputs are those of every decoder stage but the coarsest.
Network nodes_of(const NetworkPlan& plan);
/// The same, as they run on the plan's patch.
Network network_of(const NetworkPlan& plan);

/// Returns the logits, finest first, or only those without `deep_supervision`. A classifier's are
/// one voxel.
std::vector<Tensor> build_network(Layers& layers, const NetworkPlan& plan, const Tensor& input,
                                  bool deep_supervision);

/// A network on one sample, for its shapes alone.
struct Outline {
  explicit Outline(const NetworkPlan& plan);

  Graph graph{{}};
  Parameters parameters{graph};
  Ops forward;
  std::vector<Tensor> logits;
};

/// The bias of the finest output's head; empty if it has none.
std::string head_bias(const NetworkPlan& plan);

}  // namespace voxtrain
