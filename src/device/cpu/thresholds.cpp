#include "kernels.hpp"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain::cpu {
namespace {

template <class T>
float find_threshold(const FindThresholds& op, const Memory& memory, std::span<float> errors,
                     int sample) {
  const Label* labels = memory.at<Label>(op.labels) + sample * op.labels.voxels();
  const auto* members = op.members.exists() ? memory.at<std::uint8_t>(op.members) : nullptr;
  for (std::int64_t i = 0; i < op.polled(); ++i) {
    const std::int64_t voxel = polled_voxel(i, op.polled(), op.logits.voxels());
    const T* logits =
        memory.at<T>(op.logits) + (sample * op.logits.voxels() + voxel) * op.logits.channels;
    write_errors(&errors[i * op.errors_per_voxel()], op.logits.channels,
                 labels[label_voxel(voxel, op.logits.extent, op.labels.extent)], members,
                 [&](int output) { return widen(logits[output]); });
  }
  return threshold_for(op.objective.hardest_share, [&](float least) {
    return static_cast<double>(
        std::ranges::count_if(errors, [&](float error) { return error >= least; }));
  });
}

}  // namespace

Kernel make_kernel(const FindThresholds& op) {
  const std::size_t count = std::size_t{1} * op.polled() * op.errors_per_voxel();
  WorkspaceLayout workspace;
  const auto errors = workspace.reserve<float>(count);
  const auto find = op.logits.type == DType::bf16 ? find_threshold<Bf16> : find_threshold<float>;
  return {workspace.bytes(), [=](const Memory& memory) {
            for (int sample = 0; sample < op.logits.batch; ++sample)
              memory.at<float>(op.thresholds)[sample] =
                  find(op, memory, {errors.in(memory), count}, sample);
          }};
}

}  // namespace voxtrain::cpu
