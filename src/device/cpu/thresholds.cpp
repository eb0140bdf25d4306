#include "kernels.hpp"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain::cpu {
namespace {

template <class T>
void poll_errors(const PollErrors& op, const Memory& memory, int sample) {
  const Label* labels = memory.at<Label>(op.labels) + sample * op.labels.voxels();
  const auto* members = op.members.exists() ? memory.at<std::uint8_t>(op.members) : nullptr;
  const int outputs = op.logits.channels;
  const T* logits = memory.at<T>(op.logits) + sample * op.logits.voxels() * outputs;
  for (int i = 0; i < op.polled(); ++i) {
    write_errors(
        op, i, op.polled(), labels, members, emphasis_of(op, memory, sample),
        [&](std::int64_t voxel, int output) { return widen(logits[voxel * outputs + output]); },
        memory.at<float>(op.errors) + sample * op.errors.voxels());
  }
}

}  // namespace

Kernel make_kernel(const PollErrors& op) {
  const auto poll = op.logits.type == DType::bf16 ? poll_errors<Bf16> : poll_errors<float>;
  return {.run = [=](const Memory& memory) {
    for (int sample = 0; sample < op.logits.batch; ++sample) poll(op, memory, sample);
  }};
}

Kernel make_kernel(const FindThresholds& op) {
  return {.run = [op](const Memory& memory) {
    const std::int64_t count = op.errors.voxels();
    for (int sample = 0; sample < op.errors.batch; ++sample) {
      const std::span errors(memory.at<float>(op.errors) + sample * count, count);
      memory.at<float>(op.thresholds)[sample] = threshold_for(op.share, [&](float least) {
        return static_cast<double>(
            std::ranges::count_if(errors, [&](float error) { return error >= least; }));
      });
    }
  }};
}

}  // namespace voxtrain::cpu
