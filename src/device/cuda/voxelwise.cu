#include "packs.cuh"
#include "voxtrain/graph/voxel_rules.hpp"

namespace voxtrain::cuda {
namespace {

/// A thread for each pack of all samples.
template <class T, class Rule>
struct FillByRule {
  __device__ void operator()() const {
    for_each_item(count, [&](std::int64_t item) {
      const auto value_of = rule(item / output.packs);
      const int first = static_cast<int>(item % output.packs) * pack_channels;
      output.data[item] = make_pack<T>(
          [&](int lane) { return first + lane < output.channels ? value_of(first + lane) : 0.0F; });
    });
  }

  Packed<T> output;
  std::int64_t count;
  Rule rule;
};

struct RuleLauncher {
  template <class T, class Rule>
  void operator()(T /*type*/, const Tensor& output, const Rule& rule) const {
    const std::int64_t count = output.elements() / pack_channels;
    launch(launcher, blocks_for(launcher, count), 1,
           FillByRule<T, Rule>{{memory, output}, count, rule});
  }

  const Launcher& launcher;
  const Memory& memory;
};

}  // namespace

Kernel make_kernel(const VoxelwiseOp& op, const Launcher& launcher) {
  return {.run = [=](const Memory& memory) {
    rules::with_rule(op, memory, RuleLauncher{launcher, memory});
  }};
}

}  // namespace voxtrain::cuda
