#include "logits.cuh"

namespace voxtrain::cuda {
namespace {

/// One block for each sample.
template <class T>
struct FindThreshold {
  __device__ void operator()() const {
    float* own = errors + std::int64_t{job_index()} * polled * per_voxel;
    for_each_item(polled, [&](std::int64_t i) {
      const std::int64_t voxel = polled_voxel(i, polled, loss.logits.voxels);
      write_errors(own + i * per_voxel, loss.logits.channels, loss.label_at(voxel), members,
                   [&](int output) { return loss.logits.value(voxel, output); });
    });
    __syncthreads();
    const float threshold = threshold_for(loss.objective.hardest_share, [&](float least) {
      return block_total(polled * per_voxel, [&](int i) { return own[i] >= least ? 1 : 0; });
    });
    if (thread_index() == 0) loss.thresholds[job_index()] = threshold;
  }

  LossOperands<T> loss;
  const std::uint8_t* members;
  int polled;
  int per_voxel;
  float* errors;
};

}  // namespace

Kernel make_kernel(const FindThresholds& op, const Launcher& launcher) {
  WorkspaceLayout workspace;
  const auto errors = workspace.reserve<float>(std::size_t{1} * op.logits.batch * op.polled() *
                                               op.errors_per_voxel());
  return {
      workspace.bytes(), [=](const Memory& memory) {
        const auto* members = op.members.exists() ? memory.at<std::uint8_t>(op.members) : nullptr;
        with_activation_type(op.logits.type, [&]<class T>(T) {
          launch(launcher, 1, op.logits.batch,
                 FindThreshold<T>{
                     {op, memory}, members, op.polled(), op.errors_per_voxel(), errors.in(memory)});
        });
      }};
}

}  // namespace voxtrain::cuda
