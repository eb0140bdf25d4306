// Each direction is three launches: partial sums, their totals, and one pass that applies them.
#include "packs.cuh"
#include "voxtrain/graph/layer_maths.hpp"

namespace voxtrain::cuda {
namespace {

template <class T>
struct NormOperands {
  NormOperands(const Norm& op, const Memory& memory)
      : input(memory, op.input),
        constants(op, memory),
        groups(op.groups),
        group_size(op.input.channels / op.groups),
        centre(offset_of(centre_of(op.input.extent), op.input.extent)),
        negative_slope(op.negative_slope) {}

  /// Among all samples' groups.
  __device__ int group_of(int channel) const { return job_index() * groups + channel / group_size; }
  __device__ GroupMoments moments_of(int channel) const {
    return constants.moments(group_of(channel), channel);
  }
  __device__ float pivot_of(int channel) const {
    return input.value(centre, channel - channel % group_size);
  }
  __device__ double group_elements() const {
    return static_cast<double>(input.voxels * group_size);
  }

  Packed<T> input;
  NormConstants constants;
  int groups;
  int group_size;
  std::int64_t centre;
  float negative_slope;
};

/// One thread's constants.
struct NormLanes {
  template <class T>
  __device__ explicit NormLanes(const NormOperands<T>& norm)
      : mean(norm.input.own_lanes([&](int channel) { return norm.moments_of(channel).mean; })),
        inverse_deviation(norm.input.own_lanes(
            [&](int channel) { return norm.moments_of(channel).inverse_deviation; })),
        scale(norm.input.own_lanes([&](int channel) { return norm.constants.scale(channel); })),
        shift(norm.input.own_lanes([&](int channel) { return norm.constants.shift(channel); })) {}

  template <class T>
  __device__ float normalised(const Pack<T>& input, int lane) const {
    return (widen(input.lanes[lane]) - mean[lane]) * inverse_deviation[lane];
  }
  __device__ float scaled(float normalised, int lane) const {
    return normalised * scale[lane] + shift[lane];
  }

  Lanes mean;
  Lanes inverse_deviation;
  Lanes scale;
  Lanes shift;
};

template <class T>
struct SumInput {
  __device__ void operator()() const {
    const Lanes pivot = norm.input.own_lanes([&](int channel) { return norm.pivot_of(channel); });
    LaneSums sums;
    norm.input.walk([&](std::int64_t /*voxel*/, const Pack<T>& input) {
      for_each_lane([&](int lane) {
        const float value = widen(input.lanes[lane]) - pivot[lane];
        sums.first[lane] += value;
        sums.second[lane] += value * value;
      });
    });
    partial.put(sums);
  }

  NormOperands<T> norm;
  PartialSums partial;
};

/// A block for each group of each sample.
template <class T>
struct FindMoments {
  __device__ void operator()() const {
    const int channel = block_index() * norm.group_size;
    const SumPair sums = partial.total(job_index(), channel, norm.group_size);
    if (thread_index() == 0)
      moments[norm.group_of(channel)] = moments_from(sums.first, sums.second, norm.group_elements(),
                                                     norm.pivot_of(channel), epsilon);
  }

  NormOperands<T> norm;
  PartialSums partial;
  float epsilon;
  GroupMoments* moments;
};

template <class T>
struct Normalise {
  __device__ void operator()() const {
    const NormLanes lanes(norm);
    norm.input.walk([&](std::int64_t voxel, const Pack<T>& input) {
      output.at(voxel, output.own_pack()) = make_pack<T>([&](int lane) {
        return activated(lanes.scaled(lanes.normalised(input, lane), lane), norm.negative_slope);
      });
    });
  }

  NormOperands<T> norm;
  Packed<T> output;
};

/// Calls `use(voxel, the pack of first, that of second)` for this thread's voxels.
template <class T, class Use>
__device__ void walk_both(const Packed<T>& first, const Packed<T>& second, const Use& use) {
  struct Loaded {
    Pack<T> first;
    Pack<T> second;
  };
  const int pack = first.own_pack();
  first.walk(
      [&](std::int64_t voxel) { return Loaded{first.at(voxel, pack), second.at(voxel, pack)}; },
      [&](std::int64_t voxel, const Loaded& loaded) { use(voxel, loaded.first, loaded.second); });
}

template <class T>
struct NormaliseAndAdd {
  __device__ void operator()() const {
    const NormLanes lanes(norm);
    walk_both(norm.input, residual,
              [&](std::int64_t voxel, const Pack<T>& input, const Pack<T>& added) {
                output.at(voxel, output.own_pack()) = make_pack<T>([&](int lane) {
                  return activated(
                      lanes.scaled(lanes.normalised(input, lane), lane) + widen(added.lanes[lane]),
                      norm.negative_slope);
                });
              });
  }

  NormOperands<T> norm;
  Packed<T> output;
  Packed<T> residual;
};

template <class T>
struct ThroughResidual {
  __device__ void operator()() const {
    walk_both(output, gradient,
              [&](std::int64_t voxel, const Pack<T>& value, const Pack<T>& incoming) {
                const Pack<T> outgoing = make_pack<T>([&](int lane) {
                  return widen(incoming.lanes[lane]) *
                         activation_slope(widen(value.lanes[lane]), negative_slope);
                });
                gradient.at(voxel, output.own_pack()) = outgoing;
                copy.at(voxel, output.own_pack()) = outgoing;
              });
  }

  Packed<T> output;
  Packed<T> gradient;
  Packed<T> copy;
  float negative_slope;
};

/// Calls `use(voxel, normalised input, gradient before the activation)`, each a function of the
/// lane.
template <class T, class Use>
__device__ void walk_backward(const NormOperands<T>& norm, const NormLanes& lanes,
                              const Packed<T>& gradient, const Use& use) {
  walk_both(norm.input, gradient,
            [&](std::int64_t voxel, const Pack<T>& input, const Pack<T>& incoming) {
              const auto normalised = [&](int lane) { return lanes.normalised(input, lane); };
              use(voxel, normalised, [&](int lane) {
                return widen(incoming.lanes[lane]) *
                       activation_slope(lanes.scaled(normalised(lane), lane), norm.negative_slope);
              });
            });
}

template <class T>
struct SumGradient {
  __device__ void operator()() const {
    LaneSums sums;
    walk_backward(norm, NormLanes(norm), gradient,
                  [&](std::int64_t /*voxel*/, const auto& normalised, const auto& incoming) {
                    for_each_lane([&](int lane) {
                      sums.first[lane] += incoming(lane);
                      sums.second[lane] += incoming(lane) * normalised(lane);
                    });
                  });
    partial.put(sums);
  }

  NormOperands<T> norm;
  Packed<T> gradient;
  PartialSums partial;
};

/// A block for each group, which takes the samples in turn, so the parameters' sums have one order.
template <class T>
struct FindGradientMeans {
  __device__ void operator()() const {
    for (int sample = 0; sample < samples; ++sample) {
      SumPair group{};
      for (int channel = block_index() * norm.group_size;
           channel < (block_index() + 1) * norm.group_size; ++channel) {
        const SumPair sums = partial.total(sample, channel);
        group = {group.first + sums.first * norm.constants.scale(channel),
                 group.second + sums.second * norm.constants.scale(channel)};
        if (thread_index() != 0) continue;
        if (shift_gradient != nullptr) shift_gradient[channel] += static_cast<float>(sums.first);
        if (scale_gradient != nullptr) scale_gradient[channel] += static_cast<float>(sums.second);
      }
      if (thread_index() != 0) continue;
      means[sample * norm.groups + block_index()] = {
          static_cast<float>(group.first / norm.group_elements()),
          static_cast<float>(group.second / norm.group_elements())};
    }
  }

  NormOperands<T> norm;
  PartialSums partial;
  int samples;
  float* scale_gradient;
  float* shift_gradient;
  GroupMeans* means;
};

template <class T>
struct WriteInputGradient {
  __device__ void operator()() const {
    const NormLanes lanes(norm);
    const auto means_of = [&](int channel) {
      return means != nullptr ? means[norm.group_of(channel)] : GroupMeans{};
    };
    const Lanes mean = gradient.own_lanes([&](int channel) { return means_of(channel).mean; });
    const Lanes correlation =
        gradient.own_lanes([&](int channel) { return means_of(channel).correlation; });
    walk_backward(norm, lanes, gradient,
                  [&](std::int64_t voxel, const auto& normalised, const auto& incoming) {
                    gradient.at(voxel, gradient.own_pack()) = make_pack<T>([&](int lane) {
                      return norm_input_gradient(incoming(lane) * lanes.scale[lane],
                                                 normalised(lane), mean[lane], correlation[lane],
                                                 lanes.inverse_deviation[lane]);
                    });
                  });
  }

  NormOperands<T> norm;
  Packed<T> gradient;
  const GroupMeans* means;
};

template <class T>
Kernel find_moments(const NormMoments& op, const Launcher& launcher) {
  WorkspaceLayout workspace;
  const PartialSumsPlan sums(launcher, op.input, workspace);
  return {workspace.bytes(), [=](const Memory& memory) {
            const NormOperands<T> norm(op, memory);
            launch(launcher, sums.blocks, op.input.batch, SumInput<T>{norm, sums.in(memory)});
            launch(launcher, op.groups, op.input.batch,
                   FindMoments<T>{norm, sums.in(memory), op.epsilon,
                                  memory.at<GroupMoments>(op.moments)});
          }};
}

template <class T>
Kernel normalise(const NormAct& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    const NormOperands<T> norm(op, memory);
    const int blocks = walking_blocks(launcher, op.input);
    if (op.residual.exists()) {
      launch(launcher, blocks, op.input.batch,
             NormaliseAndAdd<T>{norm, {memory, op.output}, {memory, op.residual}});
    } else {
      launch(launcher, blocks, op.input.batch, Normalise<T>{norm, {memory, op.output}});
    }
  }};
}

template <class T>
Kernel find_gradient_means(const NormGradientMeans& op, const Launcher& launcher) {
  WorkspaceLayout workspace;
  const PartialSumsPlan sums(launcher, op.input, workspace);
  return {workspace.bytes(), [=](const Memory& memory) {
            const NormOperands<T> norm(op, memory);
            launch(launcher, sums.blocks, op.input.batch,
                   SumGradient<T>{norm, {memory, op.gradient}, sums.in(memory)});
            launch(launcher, op.groups, 1,
                   FindGradientMeans<T>{norm, sums.in(memory), op.input.batch,
                                        memory.if_any<float>(op.scale_gradient),
                                        memory.if_any<float>(op.shift_gradient),
                                        memory.at<GroupMeans>(op.means)});
          }};
}

template <class T>
Kernel write_input_gradient(const NormActGradient& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    launch(launcher, walking_blocks(launcher, op.input), op.input.batch,
           WriteInputGradient<T>{
               {op, memory}, {memory, op.gradient}, memory.if_any<GroupMeans>(op.means)});
  }};
}

}  // namespace

Kernel make_kernel(const NormMoments& op, const Launcher& launcher) {
  return with_activation_type(op.input.type,
                              [&]<class T>(T) { return find_moments<T>(op, launcher); });
}

Kernel make_kernel(const NormAct& op, const Launcher& launcher) {
  return with_activation_type(op.input.type,
                              [&]<class T>(T) { return normalise<T>(op, launcher); });
}

Kernel make_kernel(const NormGradientMeans& op, const Launcher& launcher) {
  return with_activation_type(op.input.type,
                              [&]<class T>(T) { return find_gradient_means<T>(op, launcher); });
}

Kernel make_kernel(const NormActGradient& op, const Launcher& launcher) {
  return with_activation_type(op.input.type,
                              [&]<class T>(T) { return write_input_gradient<T>(op, launcher); });
}

Kernel make_kernel(const ResidualGradient& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    with_activation_type(op.output.type, [&]<class T>(T) {
      launch(launcher, walking_blocks(launcher, op.output), op.output.batch,
             ThroughResidual<T>{{memory, op.output},
                                {memory, op.gradient},
                                {memory, op.residual_gradient},
                                op.negative_slope});
    });
  }};
}

}  // namespace voxtrain::cuda
