#pragma once

#include <vector>

#include "voxtrain/graph/layers.hpp"
#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// The plan's network. Returns its logits, finest first: with `deep_supervision`, a U-Net gives
/// those of every decoder stage but the coarsest. A classifier's are one voxel.
std::vector<Tensor> build_network(Layers& layers, const NetworkPlan& plan, const Tensor& input,
                                  bool deep_supervision);

/// Its operations on one sample, for their shapes alone.
Ops forward_of(const NetworkPlan& plan);

}  // namespace voxtrain
