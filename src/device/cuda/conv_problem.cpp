#include "conv_problem.hpp"

#include <limits>

namespace voxtrain::cuda {

Tensor ConvProblem::packed_filter() const {
  return {.type = input.type,
          .batch = output.pitch,
          .extent = weights.extent,
          .channels = input.pitch,
          .pitch = input.pitch};
}

int ConvProblem::samples_per_call() const {
  const std::int64_t per_sample = std::max(input.elements(), output.elements()) / input.batch;
  int samples = input.batch;
  while (samples > 1 && (input.batch % samples != 0 ||
                         samples * per_sample > std::numeric_limits<std::int32_t>::max()))
    --samples;
  return samples;
}

std::string ConvProblem::description() const {
  constexpr std::array directions{"forward", "data gradient", "weight gradient"};
  return concat(input.type == DType::bf16 ? "bf16 " : "fp32 ",
                directions[static_cast<int>(direction)], " of ", input.batch, " x ",
                show(input.extent), ", ", input.channels, " to ", output.channels,
                " channels, kernel ", show(weights.extent), ", stride ", show(stride), ", padding ",
                show(padding), is_plain() ? "" : ", dilation " + show(dilation),
                accumulate && direction != Direction::weight_gradient ? ", accumulating" : "");
}

}  // namespace voxtrain::cuda
