// The optimiser's step.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

struct Optimiser {
  /// With `muon`, AdamW steps whatever is not among the update's `filters`.
  enum class Kind : std::uint8_t { nesterov, adamw, muon };
  static constexpr float epsilon = 1e-8F;
  /// Muon moves each row of a filter by about this many times the learning rate.
  static constexpr float filter_rate = 10;
  Kind kind = Kind::adamw;
  float momentum = 0.9F;
  float square_momentum = 0.99F;  ///< AdamW's
  float weight_decay = 0;
  float clip_norm = 1;
  float adamw_rate = 1;  ///< as a share of the learning rate
};

/// What `Update` leaves in its `report`.
struct StepReport {
  float loss = 0;
  float gradient_norm = 0;  ///< before clipping; if it is not finite, the step was skipped
  float updates = 0;        ///< steps not skipped so far
};

/// Clips, steps unless a gradient is not finite, reports, and clears the gradients and the loss.
/// It is collective if it `deals_filters`. Each then has an owner, which alone needs its summed
/// gradient, keeps its velocity and steps it, and which sends the new values to the others.
struct Update {
  static constexpr std::string_view name = "update";
  Optimiser optimiser;
  Tensor parameters;
  Tensor gradients;
  Tensor velocity;
  Tensor squares;  ///< AdamW's
  Tensor loss;
  Tensor learning_rate;
  Tensor report;
  std::vector<Tensor> filters;  ///< the parts of `parameters` that Muon steps, in order
  /// The activations'. With bf16, Muon's products may round their operands too.
  DType precision = DType::f32;
  int ranks = 1;
  /// If this exists, the owners step their filters here, and send them as bf16. Every rank's
  /// `parameters` then have the same rounded ones.
  Tensor masters;
  std::vector<Tensor> held;  ///< the parts of `parameters` that stay as they are

  [[nodiscard]] bool deals_filters() const { return ranks > 1 && !filters.empty(); }
  [[nodiscard]] const Tensor& exact_filters() const {
    return masters.exists() ? masters : parameters;
  }

  [[nodiscard]] auto reads() const {
    return std::array{parameters, gradients,     velocity, squares,
                      loss,       learning_rate, report,   masters};
  }
  [[nodiscard]] auto writes() const {
    return std::array{parameters, gradients, velocity, squares, loss, report, masters};
  }
};

}  // namespace voxtrain
