#include "logits.cuh"

namespace voxtrain::cuda {
namespace {

template <class T>
struct WriteErrors {
  __device__ void operator()() const {
    for_each_item(polled, [&](std::int64_t i) {
      write_errors(
          op, i, polled, labels + job_index() * voxels(op.labels.extent), members,
          emphasis.of_sample(job_index(), logits.channels),
          [&](std::int64_t voxel, int output) { return logits.value(voxel, output); },
          errors + job_index() * voxels(op.errors.extent));
    });
  }

  PollErrors op;
  int polled;
  Packed<T> logits;
  const Label* labels;
  const std::uint8_t* members;
  Emphasis emphasis;
  float* errors;
};

/// One block for each sample.
struct FindThreshold {
  __device__ void operator()() const {
    const float* own = errors + std::int64_t{job_index()} * count;
    const float threshold = threshold_for(share, [&](float least) {
      return block_total(count, [&](int i) { return own[i] >= least ? 1 : 0; });
    });
    if (thread_index() == 0) thresholds[job_index()] = threshold;
  }

  const float* errors;
  int count;
  float share;
  float* thresholds;
};

}  // namespace

Kernel make_kernel(const PollErrors& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    const auto* members = op.members.exists() ? memory.at<std::uint8_t>(op.members) : nullptr;
    with_activation_type(op.logits.type, [&]<class T>(T) {
      launch(launcher, blocks_for(launcher, op.polled(), op.logits.batch), op.logits.batch,
             WriteErrors<T>{op,
                            op.polled(),
                            {memory, op.logits},
                            memory.at<Label>(op.labels),
                            members,
                            Emphasis::of(op, memory),
                            memory.at<float>(op.errors)});
    });
  }};
}

Kernel make_kernel(const FindThresholds& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch(launcher, 1, op.errors.batch,
           FindThreshold{memory.at<float>(op.errors), static_cast<int>(op.errors.voxels()),
                         op.share, memory.at<float>(op.thresholds)});
  }};
}

}  // namespace voxtrain::cuda
