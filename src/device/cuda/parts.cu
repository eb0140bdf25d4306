// What the parts of a sample do around their exchanges.
#include "launch.cuh"
#include "voxtrain/graph/merge_maths.hpp"

namespace voxtrain::cuda {
namespace {

template <class T, bool accumulate>
struct CopyRuns {
  __device__ void operator()() const {
    for_each_item(source.elements(), [&](std::int64_t i) {
      T& place = to[target[i]];
      if constexpr (accumulate) {
        place = narrow<T>(widen(place) + widen(from[source[i]]));
      } else {
        place = from[source[i]];
      }
    });
  }

  const T* from;
  Runs source;
  T* to;
  Runs target;
};

template <class T, bool accumulate>
Kernel copy_kernel(const CopySlices& op, const Launcher& launcher) {
  const Runs source = op.from.runs_of(op.taken);
  return {.run = [=](const Memory& memory) {
    launch(launcher, blocks_for(launcher, source.elements()), 1,
           CopyRuns<T, accumulate>{memory.at<T>(op.from), source, memory.at<T>(op.to),
                                   op.to.runs_of(op.filled())});
  }};
}

struct MergeItems {
  __device__ void operator()() const {
    for_each_item(merger.items(), [&](std::int64_t item) { merger.merge(item); });
  }

  Merger merger;
};

}  // namespace

Kernel make_kernel(const CopySlices& op, const Launcher& launcher) {
  if (op.from.type == DType::u8) return copy_kernel<Label, false>(op, launcher);
  return with_activation_type(op.from.type, [&]<class T>(T) {
    return op.accumulate ? copy_kernel<T, true>(op, launcher) : copy_kernel<T, false>(op, launcher);
  });
}

Kernel make_kernel(const Clear& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    VOXTRAIN_CUDA(cudaMemsetAsync, memory.at(op.values), 0, op.values.bytes(), launcher.stream);
  }};
}

Kernel make_kernel(const Merge& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    const Merger merger(op, memory.at<float>(op.table), memory.at<float>(op.result));
    launch(launcher, blocks_for(launcher, merger.items()), 1, MergeItems{merger});
  }};
}

}  // namespace voxtrain::cuda
