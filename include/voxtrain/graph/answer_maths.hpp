#pragma once
// The arithmetic of ops/answers.hpp, shared by every device's kernels.

#include <cmath>

#include "voxtrain/base/random.hpp"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain {

VOXTRAIN_PORTABLE float answer_error(AnswerError kind, float logit, float truth) {
  if (kind != AnswerError::huber)
    return Objective{.is_focal = kind == AnswerError::focal}.term(
        binary_cross_entropy(logit, truth > 0), 0);
  const float miss = std::abs(logit - truth);
  return miss < Answers::huber_knee ? miss * miss / (2 * Answers::huber_knee)
                                    : miss - Answers::huber_knee / 2;
}

/// Of the error, by the logit. Zero where there is no truth.
VOXTRAIN_PORTABLE float answer_slope(AnswerError kind, float logit, float truth) {
  if (std::isnan(truth)) return 0;
  if (kind != AnswerError::huber)
    return (sigmoid(logit) - truth) *
           region_term_slope({.is_focal = kind == AnswerError::focal}, 0, logit, truth > 0);
  const float slope = (logit - truth) / Answers::huber_knee;
  if (slope < -1) return -1;
  return slope > 1 ? 1 : slope;
}

/// Blocks are an eighth of the patch along each axis, but from 4 to 16 voxels.
VOXTRAIN_PORTABLE bool is_hidden(std::uint64_t key, const Extent& patch, const Extent& at) {
  Extent block{};
  for (int axis = 0; axis < 3; ++axis) {
    const int side = patch[axis] < 32 ? 4 : patch[axis] / 8;
    block[axis] = at[axis] / (side < 16 ? side : 16);
  }
  return Random(key).fork(offset_of(block, patch)).chance(HideBlocks::share);
}

}  // namespace voxtrain
