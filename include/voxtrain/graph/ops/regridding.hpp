// Operations that take each channel from one grid to another: pooling, upsampling and padding.
#pragma once

#include <array>
#include <string_view>

#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

/// A gradient has the same members as its operation, and goes from `output` to `input`.
struct Window {
  Tensor input;
  Tensor output;
  Extent kernel{1, 1, 1};
  Extent stride{1, 1, 1};  ///< or how many times finer an upsampled grid is
  Extent padding{};        ///< before the input; the output's extent says how much follows it
};

/// Each output is a weighted sum of inputs, whose weights are products of one for each axis.
struct Regridding : Window {
  enum class Rule : std::uint8_t {
    shift,
    mean,         ///< over the window, with its padding
    mean_inside,  ///< or without
    nearest,
    linear,
    linear_between_corners,
  };
  Rule rule = Rule::shift;

  [[nodiscard]] bool upsamples() const { return rule >= Rule::nearest; }
};

struct Regrid : Regridding {
  static constexpr std::string_view name = "regrid";

  [[nodiscard]] auto reads() const { return std::array{input}; }
  [[nodiscard]] auto writes() const { return std::array{output}; }
};

struct RegridGradient : Regridding {
  static constexpr std::string_view name = "regrid gradient";

  [[nodiscard]] auto reads() const { return std::array{output}; }
  [[nodiscard]] auto writes() const { return std::array{input}; }
};

struct MaxPooling : Window {
  Tensor winners;  ///< fp32, shaped as the output: the first tap that has the largest value
};

struct MaxPool : MaxPooling {
  static constexpr std::string_view name = "max pool";

  [[nodiscard]] auto reads() const { return std::array{input}; }
  [[nodiscard]] auto writes() const { return std::array{output, winners}; }
};

struct MaxPoolGradient : MaxPooling {
  static constexpr std::string_view name = "max pool gradient";

  [[nodiscard]] auto reads() const { return std::array{output, winners}; }
  [[nodiscard]] auto writes() const { return std::array{input}; }
};

}  // namespace voxtrain
