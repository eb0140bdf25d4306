#pragma once

#include <vector>

#include "voxtrain/graph/layers.hpp"
#include "voxtrain/net/plan.hpp"

namespace voxtrain {

/// A plain U-Net. Returns its logits, finest first: with `deep_supervision`, those of every
/// decoder stage but the coarsest.
std::vector<Tensor> unet(Layers& layers, const NetworkPlan& plan, const Tensor& input,
                         bool deep_supervision);

}  // namespace voxtrain
