#pragma once
// The loss of outputs that each answer a question of their own: whether a scan has a finding, or
// what a number or a hidden voxel is. It is a sample's mean error over the answers that are known.

#include <array>
#include <string_view>

#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

/// Huber's is divided by its knee, so that far from the truth it is the absolute error.
enum class AnswerError : std::uint8_t { cross_entropy, focal, huber };

struct Answers {
  static constexpr float huber_knee = 0.25F;

  Tensor logits;
  Tensor labels;  ///< fp32, shaped as the logits without their padding; NaN where there is none
  Tensor sums;    ///< fp32 [sample]{the errors, how many there are}, written going forward
  float weight = 1;
  AnswerError error = AnswerError::cross_entropy;
  Tensor emphasis;  ///< fp32 [sample][output], if outputs do not all weigh 1
};

struct AnswerLoss : Answers {
  static constexpr std::string_view name = "answer loss";
  [[nodiscard]] auto reads() const { return std::array{logits, labels, emphasis}; }
  [[nodiscard]] auto writes() const { return std::array{sums}; }
};

struct AnswerLossGradient : Answers {
  static constexpr std::string_view name = "answer loss gradient";
  Tensor gradient;
  [[nodiscard]] auto reads() const { return std::array{logits, labels, sums, emphasis}; }
  [[nodiscard]] auto writes() const { return std::array{gradient}; }
};

/// Moves some blocks of the `input` to the `labels` of an `AnswerLoss`, and leaves zeros there.
struct HideBlocks {
  static constexpr std::string_view name = "hide blocks";
  static constexpr float share = 0.6F;
  Tensor input;
  Tensor keys;  ///< a 64-bit one for each sample, which chooses its blocks
  Tensor labels;
  Place place;  ///< in the patch
  [[nodiscard]] auto reads() const { return std::array{input, keys}; }
  [[nodiscard]] auto writes() const { return std::array{input, labels}; }
};

}  // namespace voxtrain
