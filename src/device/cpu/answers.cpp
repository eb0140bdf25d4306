// The loss of findings, numbers and hidden voxels, and hiding those.
#include <cmath>
#include <limits>
#include <span>

#include <utility>
#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/answer_maths.hpp"

namespace voxtrain::cpu {
namespace {

std::int64_t answers_in_a_sample(const Answers& op) {
  return op.labels.elements() / op.labels.batch;
}

template <class T>
void find_answer_sums(const AnswerLoss& op, const Memory& memory, std::span<DiceSums> blocks,
                      int sample) {
  const std::int64_t count = answers_in_a_sample(op);
  const T* logits = memory.at<T>(op.logits) + sample * count;
  const float* labels = memory.at<float>(op.labels) + sample * count;
  const Emphasis emphasis = emphasis_of(op, memory, sample);
  parallel_blocks(count, block_elements, [&](std::int64_t first, std::int64_t last) {
    double errors = 0;
    float known = 0;
    for (std::int64_t i = first; i < last; ++i) {
      if (std::isnan(labels[i])) continue;
      errors += emphasis.of_element(i, op.logits.channels) *
                answer_error(op.error, widen(logits[i]), labels[i]);
      ++known;
    }
    blocks[first / block_elements] = {static_cast<float>(errors), known};
  });
  double errors = 0;
  double known = 0;
  for (const DiceSums& block : blocks) {
    errors += block.overlap;
    known += block.volume;
  }
  memory.at<DiceSums>(op.sums)[sample] = {static_cast<float>(errors), static_cast<float>(known)};
}

template <class T>
void write_answer_gradient(const AnswerLossGradient& op, const Memory& memory, int sample) {
  const std::int64_t count = answers_in_a_sample(op);
  const T* logits = memory.at<T>(op.logits) + sample * count;
  const float* labels = memory.at<float>(op.labels) + sample * count;
  T* gradient = memory.at<T>(op.gradient) + sample * count;
  const Emphasis emphasis = emphasis_of(op, memory, sample);
  const float weight = op.weight * per_term(memory.at<DiceSums>(op.sums) + sample, 0);
  parallel_blocks(count, block_elements, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i)
      gradient[i] = narrow<T>(weight * emphasis.of_element(i, op.logits.channels) *
                              answer_slope(op.error, widen(logits[i]), labels[i]));
  });
}

/// `row` counts through all samples.
template <class T>
void hide_row(const HideBlocks& op, const Memory& memory, std::int64_t row) {
  const Extent& extent = op.input.extent;
  const std::int64_t first = row * extent[2];
  const std::uint64_t key = memory.at<std::uint64_t>(op.keys)[first / voxels(extent)];
  T* value = memory.at<T>(op.input) + first * op.input.channels;
  float* label = memory.at<float>(op.labels) + first * op.input.channels;
  for (Extent at = position_of(first % voxels(extent), extent); at[2] < extent[2]; ++at[2]) {
    const bool hides = is_hidden(key, op.place.whole, op.place.in_whole(at));
    for (int channel = 0; channel < op.input.channels; ++channel, ++value)
      *label++ =
          hides ? widen(std::exchange(*value, T{})) : std::numeric_limits<float>::quiet_NaN();
  }
}

}  // namespace

Kernel make_kernel(const AnswerLoss& op) {
  const std::size_t count = divide_up(answers_in_a_sample(op), block_elements);
  WorkspaceLayout workspace;
  const auto blocks = workspace.reserve<DiceSums>(count);
  const auto find =
      op.logits.type == DType::bf16 ? find_answer_sums<Bf16> : find_answer_sums<float>;
  return {workspace.bytes(), [=](const Memory& memory) {
            for (int sample = 0; sample < op.logits.batch; ++sample)
              find(op, memory, {blocks.in(memory), count}, sample);
          }};
}

Kernel make_kernel(const AnswerLossGradient& op) {
  const auto write =
      op.logits.type == DType::bf16 ? write_answer_gradient<Bf16> : write_answer_gradient<float>;
  return {.run = [=](const Memory& memory) {
    for (int sample = 0; sample < op.logits.batch; ++sample) write(op, memory, sample);
  }};
}

Kernel make_kernel(const HideBlocks& op) {
  const auto hide = op.input.type == DType::bf16 ? hide_row<Bf16> : hide_row<float>;
  return {.run = [=](const Memory& memory) {
    parallel_for(op.input.batch * op.input.voxels() / op.input.extent[2],
                 [&](std::int64_t row) { hide(op, memory, row); });
  }};
}

}  // namespace voxtrain::cpu
