#include "voxtrain/graph/executable.hpp"

#include <algorithm>

namespace voxtrain {
namespace {

std::size_t largest_workspace(Device& device, const Graph& graph) {
  std::size_t largest = 0;
  for (const Ops& ops : graph.programs()) {
    for (const Op& op : ops) largest = std::max(largest, device.workspace_bytes(op));
  }
  return largest;
}

}  // namespace

std::size_t memory_needed(Device& device, const Graph& graph, std::size_t limit) {
  std::size_t total = plan_memory(graph).bytes;
  if (total > limit) return total;
  total += largest_workspace(device, graph);
  for (const Ops& ops : graph.programs()) {
    for (const Op& op : ops) total += device.kept_bytes(op);
  }
  return total;
}

Executable::Executable(Device& device, const Graph& graph) : device_(device) {
  MemoryPlan plan = plan_memory(graph);
  bytes_ = plan.bytes + largest_workspace(device, graph);
  allocation_ = device.allocate(bytes_);
  memory_ = {.base = allocation_.get(),
             .offsets = std::move(plan.offsets),
             .workspace = allocation_.get() + plan.bytes};
  for (const Ops& ops : graph.programs()) programs_.push_back(device.compile(ops, memory_));
  device.clear(memory_.base, plan.persistent_bytes);
}

}  // namespace voxtrain
