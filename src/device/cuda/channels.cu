// Operations that only move values among channels, or add to them.
#include "packs.cuh"

namespace voxtrain::cuda {
namespace {

template <class T>
struct AddToChannels {
  __device__ void operator()() const {
    const Lanes added = values.own_lanes([&](int channel) { return bias[channel]; });
    values.walk([&](std::int64_t voxel, const Pack<T>& pack) {
      values.at(voxel, values.own_pack()) =
          make_pack<T>([&](int lane) { return widen(pack.lanes[lane]) + added[lane]; });
    });
  }

  Packed<T> values;
  const float* bias;
};

template <class T>
struct SumChannels {
  __device__ void operator()() const {
    LaneSums sums;
    values.walk([&](std::int64_t /*voxel*/, const Pack<T>& pack) {
      for_each_lane([&](int lane) { sums.first[lane] += widen(pack.lanes[lane]); });
    });
    partial.put(sums);
  }

  Packed<T> values;
  PartialSums partial;
};

/// A block for each total, which is of `width` channels.
struct AddChannelTotals {
  __device__ void operator()() const {
    double total = 0;
    for (int sample = 0; sample < samples; ++sample)
      total += partial.total(sample, block_index(), width).first;
    if (thread_index() == 0) totals[block_index()] += static_cast<float>(total);
  }

  PartialSums partial;
  int samples;
  int width;
  float* totals;
};

/// A block for each channel of each sample, the padding's too.
template <class T>
struct WriteMeans {
  __device__ void operator()() const {
    const double total = partial.total(job_index(), block_index()).first;
    if (thread_index() == 0)
      means[job_index() * block_count() + block_index()] =
          narrow<T>(static_cast<float>(total / divisor));
  }

  PartialSums partial;
  double divisor;
  T* means;
};

template <class T>
struct SpreadMeans {
  __device__ void operator()() const {
    const Pack<T> incoming = means.at(0, volume.own_pack());
    const Pack<T> share =
        make_pack<T>([&](int lane) { return widen(incoming.lanes[lane]) / divisor; });
    volume.walk(
        [](std::int64_t /*voxel*/) { return 0; },
        [&](std::int64_t voxel, int /*nothing*/) { volume.at(voxel, volume.own_pack()) = share; });
  }

  Packed<T> volume;
  Packed<T> means;
  float divisor;
};

template <class T>
struct GatherPlanes {
  __device__ void operator()() const {
    const float* sample = planes + job_index() * output.voxels * output.channels;
    output.walk(
        [&](std::int64_t voxel) {
          return output.own_lanes(
              [&](int channel) { return sample[channel * output.voxels + voxel]; });
        },
        [&](std::int64_t voxel, const Lanes& values) {
          output.at(voxel, output.own_pack()) =
              make_pack<T>([&](int lane) { return values[lane]; });
        });
  }

  Packed<T> output;
  const float* planes;
};

/// Launches `Body<T>` to walk `tensor`, which is its first member; `rest` are the others.
template <template <class> class Body, class... Rest>
void walk_with(const Launcher& launcher, const Memory& memory, const Tensor& tensor,
               const Rest&... rest) {
  const int blocks = walking_blocks(launcher, tensor);
  if (tensor.type == DType::bf16) {
    launch(launcher, blocks, tensor.batch, Body<Bf16>{{memory, tensor}, rest...});
  } else {
    launch(launcher, blocks, tensor.batch, Body<float>{{memory, tensor}, rest...});
  }
}

}  // namespace

Kernel make_kernel(const AddBias& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    walk_with<AddToChannels>(launcher, memory, op.values, memory.at<float>(op.bias));
  }};
}

Kernel make_kernel(const BiasGradient& op, const Launcher& launcher) {
  WorkspaceLayout workspace;
  const PartialSumsPlan sums(launcher, op.gradient, workspace);
  return {workspace.bytes(), [=](const Memory& memory) {
            walk_with<SumChannels>(launcher, memory, op.gradient, sums.in(memory));
            launch(launcher, op.bias_gradient.channels, 1,
                   AddChannelTotals{sums.in(memory), op.gradient.batch,
                                    op.gradient.channels / op.bias_gradient.channels,
                                    memory.at<float>(op.bias_gradient)});
          }};
}

Kernel make_kernel(const Pool& op, const Launcher& launcher) {
  WorkspaceLayout workspace;
  const PartialSumsPlan sums(launcher, op.volume, workspace);
  return {workspace.bytes(), [=](const Memory& memory) {
            walk_with<SumChannels>(launcher, memory, op.volume, sums.in(memory));
            with_activation_type(op.means.type, [&]<class T>(T) {
              launch(launcher, op.means.pitch, op.means.batch,
                     WriteMeans<T>{sums.in(memory), static_cast<double>(op.divisor()),
                                   memory.at<T>(op.means)});
            });
          }};
}

Kernel make_kernel(const PoolGradient& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    with_activation_type(op.means.type, [&]<class T>(T) {
      launch(launcher, walking_blocks(launcher, op.volume), op.volume.batch,
             SpreadMeans<T>{
                 {memory, op.volume}, {memory, op.means}, static_cast<float>(op.divisor())});
    });
  }};
}

Kernel make_kernel(const Interleave& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    walk_with<GatherPlanes>(launcher, memory, op.output, memory.at<float>(op.planes));
  }};
}

}  // namespace voxtrain::cuda
