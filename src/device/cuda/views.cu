// What a view of a convolution needs around cuDNN's call. Only narrow layers have views, so their
// filters are small.
#include "packs.cuh"

namespace voxtrain::cuda {
namespace {

/// A thread for each value of the packed filter.
struct PackView {
  __device__ void operator()() const {
    for_each_item(elements, [&](std::int64_t index) {
      const auto input = static_cast<int>(index % packed_inputs);
      const std::int64_t row = index / packed_inputs;
      const auto output = static_cast<int>(row / voxels(packed_kernel));
      Extent tap = position_of(row % voxels(packed_kernel), packed_kernel);
      tap[2] = view.fold.inputs * tap[2] + input / view.inputs -
               view.fold.stride * (output / view.outputs) + view.fold.shift;
      packed[index] = narrow<Bf16>(contains(view.kernel, tap)
                                       ? unfolded(output % view.outputs, tap, input % view.inputs)
                                       : 0);
    });
  }

  __device__ float unfolded(int output, Extent tap, int input) const {
    if (!view.is_turned) return weight(output, tap, input);
    const auto channels = static_cast<int>(view.outputs / voxels(view.phases));
    const Extent phase = position_of(output / channels, view.phases);
    VOXTRAIN_UNROLL
    for (int axis = 0; axis < 3; ++axis)
      tap[axis] = view.first_tap[axis] + phase[axis] - view.phases[axis] * tap[axis];
    return weight(input, tap, output % channels);
  }

  __device__ float weight(int row, const Extent& tap, int column) const {
    if (row >= form.batch || column >= form.channels || !contains(form.extent, tap)) return 0;
    return master[(row * voxels(form.extent) + offset_of(tap, form.extent)) * form.pitch + column];
  }

  FilterView view;
  const float* master;
  Tensor form;
  Bf16* packed;
  Extent packed_kernel;
  int packed_inputs;
  std::int64_t elements;
};

/// A thread for each weight, which has a copy for each of the folded outputs.
struct AddFoldedGradient {
  __device__ void operator()() const {
    for_each_item(form.batch * voxels(form.extent) * form.channels, [&](std::int64_t index) {
      const auto input = static_cast<int>(index % form.channels);
      const std::int64_t row = index / form.channels;
      const std::int64_t output = row / voxels(form.extent);
      const Extent tap = position_of(row % voxels(form.extent), form.extent);
      float sum = 0;
      for (int copy = 0; copy < view.fold.outputs; ++copy) {
        const int x = view.fold.stride * copy + tap[2] - view.fold.shift;
        const std::int64_t packed_row =
            (copy * view.outputs + output) * voxels(packed_kernel) +
            offset_of({tap[0], tap[1], x / view.fold.inputs}, packed_kernel);
        sum += widen(
            packed[(packed_row * view.fold.inputs + x % view.fold.inputs) * view.inputs + input]);
      }
      master[row * form.pitch + input] += sum;
    });
  }

  FilterView view;
  float* master;
  Tensor form;
  const Bf16* packed;
  Extent packed_kernel;
};

/// A thread for each pack of the copy.
struct Unpad {
  __device__ void operator()() const {
    for_each_item(packs, [&](std::int64_t index) {
      to[index] = make_pack<Bf16>([&](int lane) {
        return widen(from[(index * pack_channels + lane) / pitch * pack_channels + lane % pitch]);
      });
    });
  }

  const Bf16* from;
  Pack<Bf16>* to;
  int pitch;
  std::int64_t packs;
};

/// A job for each sample, and a thread for each pack of the result.
struct Shuffle {
  __device__ void operator()() const {
    const std::int64_t count = voxels(extent) * packs;
    const Pack<Bf16>* sample = from + job_index() * voxels(coarse) * voxels(phases) * packs;
    for_each_item(count, [&](std::int64_t index) {
      Extent at = position_of(index / packs, extent);
      Extent phase{};
      VOXTRAIN_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        phase[axis] = at[axis] % phases[axis];
        at[axis] = at[axis] / phases[axis] + margin[axis];
      }
      const std::int64_t voxel = offset_of(at, coarse) * voxels(phases) + offset_of(phase, phases);
      const Pack<Bf16> found =
          contains(coarse, at) ? sample[voxel * packs + index % packs] : Pack<Bf16>{};
      Pack<Bf16>& result = to[job_index() * count + index];
      const Pack<Bf16> before = accumulate ? result : Pack<Bf16>{};
      result = make_pack<Bf16>(
          [&](int lane) { return widen(before.lanes[lane]) + widen(found.lanes[lane]); });
    });
  }

  const Pack<Bf16>* from;
  Extent coarse;
  Extent margin;
  Extent phases;
  Pack<Bf16>* to;
  Extent extent;
  int packs;
  bool accumulate;
};

}  // namespace

void pack_filter(const Launcher& launcher, const FilterCopies& filter, const FilterView& view) {
  const Tensor& packed = filter.packed_form;
  launch(launcher, blocks_for(launcher, packed.elements()), 1,
         PackView{view, filter.master, filter.master_form, reinterpret_cast<Bf16*>(filter.packed),
                  packed.extent, packed.pitch, packed.elements()});
}

void add_packed_filter(const Launcher& launcher, const FilterCopies& filter,
                       const FilterView& view) {
  const Tensor& form = filter.master_form;
  launch(launcher, blocks_for(launcher, form.batch * form.voxels() * form.channels), 1,
         AddFoldedGradient{view, filter.master, form, reinterpret_cast<Bf16*>(filter.packed),
                           filter.packed_form.extent});
}

void unpad(const Launcher& launcher, const Placed& from, const Placed& to, int pitch) {
  const std::int64_t packs = to.form.elements() / pack_channels;
  launch(launcher, blocks_for(launcher, packs), 1,
         Unpad{reinterpret_cast<Bf16*>(from.data), reinterpret_cast<Pack<Bf16>*>(to.data), pitch,
               packs});
}

void shuffle(const Launcher& launcher, const Placed& from, const Extent& phases,
             const Extent& margin, const Placed& to, bool accumulate) {
  const int packs = to.form.pitch / pack_channels;
  launch(launcher, blocks_for(launcher, to.form.voxels() * packs, to.form.batch), to.form.batch,
         Shuffle{reinterpret_cast<Pack<Bf16>*>(from.data), from.form.extent, margin, phases,
                 reinterpret_cast<Pack<Bf16>*>(to.data), to.form.extent, packs, accumulate});
}

}  // namespace voxtrain::cuda
