#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/graph/merge_maths.hpp"

namespace voxtrain::cpu {
namespace {

template <class T, bool accumulate>
void copy_slices(const CopySlices& op, const Memory& memory) {
  const Runs source = op.from.runs_of(op.taken);
  const Runs target = op.to.runs_of(op.filled());
  parallel_blocks(source.elements(), block_elements, [&](std::int64_t first, std::int64_t last) {
    for_each_run(source, first, last, [&](std::int64_t start, std::int64_t count) {
      const T* from = memory.at<T>(op.from) + source[start];
      T* to = memory.at<T>(op.to) + target[start];
      if constexpr (accumulate) {
        for (std::int64_t i = 0; i < count; ++i) to[i] = narrow<T>(widen(to[i]) + widen(from[i]));
      } else {
        std::copy_n(from, count, to);
      }
    });
  });
}

}  // namespace

Kernel make_kernel(const AllReduce& op, Peers& peers) {
  return {.run = [&peers, op, shares = op.shares()](const Memory& memory) {
    RankGroup& ranks = peers.mesh.group(Mesh::Axis::all);
    for (const auto& [first, count, owner] : shares) {
      const std::span values(memory.at<float>(op.values) + first, count);
      owner == Share::everyone ? ranks.start_sum(values) : ranks.start_sum_for(values, owner);
    }
  }};
}

Kernel make_kernel(const Exchange& op, Peers& peers) {
  return {.run = [&peers, op](const Memory& memory) {
    RankGroup& parts = peers.mesh.group(Mesh::Axis::parts);
    for (const auto& [tensor, part] : op.receives)
      parts.start_receive({memory.at(tensor), tensor.bytes()}, part);
    for (const auto& [tensor, part] : op.sends)
      parts.start_send({memory.at(tensor), tensor.bytes()}, part);
  }};
}

Kernel make_kernel(const Wait& op, Peers& peers) {
  return {.run = [&peers, op](const Memory& /*memory*/) {
    const Stopwatch watch;
    peers.mesh.group(op.among).wait();
    peers.waited_seconds += watch.seconds();
  }};
}

Kernel make_kernel(const CopySlices& op) {
  auto copy = with_activation_type(op.from.type, [&]<class T>(T) {
    return op.accumulate ? &copy_slices<T, true> : &copy_slices<T, false>;
  });
  if (op.from.type == DType::u8) copy = copy_slices<Label, false>;
  return {.run = [=](const Memory& memory) { copy(op, memory); }};
}

Kernel make_kernel(const Clear& op) {
  return {.run = [op](const Memory& memory) {
    std::fill_n(memory.at(op.values), op.values.bytes(), std::byte{});
  }};
}

Kernel make_kernel(const Merge& op) {
  return {.run = [op](const Memory& memory) {
    const Merger merger(op, memory.at<float>(op.table), memory.at<float>(op.result));
    for (std::int64_t item = 0; item < merger.items(); ++item) merger.merge(item);
  }};
}

}  // namespace voxtrain::cpu
