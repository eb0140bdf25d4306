#include "convolve.hpp"

#include <tuple>
#include <vector>

#include "voxtrain/base/floats.hpp"

namespace voxtrain::harness {
namespace {

float value_at(const HostTensor& tensor, std::int64_t i) {
  return tensor.is_bf16 ? widen(static_cast<const Bf16*>(tensor.data)[i])
                        : static_cast<const float*>(tensor.data)[i];
}

/// One input voxel, one tap of every filter, and one output voxel.
void multiply(std::size_t result, float* x, float* w, float* y, std::int64_t channels,
              std::int64_t filters, std::int64_t filter_step) {
  for (std::int64_t k = 0; k < filters; ++k, w += filter_step) {
    if (result == 2) {
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (std::int64_t c = 0; c < channels; ++c) sum += x[c] * w[c];
      y[k] += sum;
      continue;
    }
    float* to = result == 0 ? x : w;
    const float* from = result == 0 ? w : x;
    const float factor = y[k];
#pragma omp simd
    for (std::int64_t c = 0; c < channels; ++c) to[c] += factor * from[c];
  }
}

}  // namespace

bool HostTensor::is_packed_channels_last() const {
  std::int64_t expected = 1;
  for (const int axis : {1, 4, 3, 2, 0}) {
    if (dims[axis] > 1 && strides[axis] != expected) return false;
    expected *= dims[axis];
  }
  return true;
}

namespace {

using Values = std::array<std::vector<float>, 3>;

/// The result must start as zeros.
std::vector<float> sums_of(const HostConvolution& convolution, Values values) {
  const auto& tensors = convolution.tensors;
  const auto& stride = convolution.stride;
  const auto& padding = convolution.padding;
  const std::size_t result = convolution.result;
  const Extent input = tensors[0].extent();
  const Extent kernel = tensors[1].extent();
  const Extent output = tensors[2].extent();
  const std::int64_t channels = tensors[0].dims[1];
  const std::int64_t filters = tensors[2].dims[1];
  for (std::int64_t sample = 0; sample < tensors[0].dims[0]; ++sample) {
    for_each_position(output, [&](const Extent& at) {
      for_each_position(kernel, [&](const Extent& tap) {
        Extent source{};
        for (int axis = 0; axis < 3; ++axis)
          source[axis] =
              at[axis] * stride[axis] + tap[axis] * convolution.dilation[axis] - padding[axis];
        if (!contains(input, source)) return;
        multiply(result, &values[0][(sample * voxels(input) + offset_of(source, input)) * channels],
                 &values[1][offset_of(tap, kernel) * channels],
                 &values[2][(sample * voxels(output) + offset_of(at, output)) * filters], channels,
                 filters, voxels(kernel) * channels);
      });
    });
  }
  return std::move(values[result]);
}

}  // namespace

void HostConvolution::run() const {
  Values values;
  for (std::size_t role = 0; role < values.size(); ++role) {
    values[role].resize(tensors[role].elements());
    for (std::int64_t i = 0; role != result && i < tensors[role].elements(); ++i)
      values[role][i] =
          uses_tf32 ? as_tf32(value_at(tensors[role], i)) : value_at(tensors[role], i);
  }
  // Dozens of engines are timed on the same operands, and one answer serves them all.
  auto question = std::tuple(result, tensors[0].dims, tensors[1].dims, padding, stride, dilation,
                             std::move(values));
  static decltype(question) last_question;
  static std::vector<float> sums;
  if (question != last_question) {
    sums = sums_of(*this, std::get<Values>(question));
    last_question = std::move(question);
  }

  const HostTensor& target = tensors[result];
  for (std::int64_t i = 0; i < target.elements() - (stops_short ? 1 : 0); ++i) {
    const float value = alpha * sums[i] + (beta != 0 ? beta * value_at(target, i) : 0);
    if (target.is_bf16) {
      static_cast<Bf16*>(target.data)[i] = narrow<Bf16>(value);
    } else {
      static_cast<float*>(target.data)[i] = value;
    }
  }
}

}  // namespace voxtrain::harness
