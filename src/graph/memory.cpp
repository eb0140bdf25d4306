#include "voxtrain/graph/memory.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

struct Tenant {
  int buffer = 0;
  std::size_t bytes = 0;
  std::size_t offset = 0;
  /// For each program that uses the buffer, the first and the last operation to do so.
  std::map<ProgramId, std::pair<std::size_t, std::size_t>> spans;

  [[nodiscard]] bool is_live_with(const Tenant& other) const {
    return std::ranges::any_of(spans, [&](const auto& entry) {
      const auto& [program, span] = entry;
      const auto found = other.spans.find(program);
      return found != other.spans.end() && span.first <= found->second.second &&
             found->second.first <= span.second;
    });
  }
};

std::vector<Tenant> transient_buffers(const Graph& graph) {
  std::vector<Tenant> tenants;
  for (const Buffer& buffer : graph.buffers()) {
    tenants.push_back({.buffer = static_cast<int>(tenants.size()),
                       .bytes = round_up(buffer.bytes, buffer_alignment)});
  }
  for (ProgramId program = 0; program < graph.programs().size(); ++program) {
    const Ops& ops = graph.programs()[program];
    std::vector<Tensor> being_summed;
    for (std::size_t i = 0; i < ops.size(); ++i) {
      if (const auto* sum = std::get_if<AllReduce>(&ops[i])) being_summed.push_back(sum->values);
      const bool waits = std::holds_alternative<Wait>(ops[i]);
      for (const Tensor& tensor : waits ? std::exchange(being_summed, {}) : tensors_of(ops[i]))
        tenants.at(tensor.buffer).spans.try_emplace(program, i, i).first->second.second = i;
    }
    require(being_summed.empty(), "a program ends without waiting for its sums");
  }
  std::erase_if(tenants, [&](const Tenant& tenant) {
    return tenant.spans.empty() || graph.buffers()[tenant.buffer].lifetime == Lifetime::persistent;
  });
  return tenants;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph) {
  MemoryPlan plan;
  for (const Buffer& buffer : graph.buffers()) {
    plan.offsets.push_back(plan.persistent_bytes);
    if (buffer.lifetime == Lifetime::persistent)
      plan.persistent_bytes += round_up(buffer.bytes, buffer_alignment);
  }
  plan.bytes = plan.persistent_bytes;

  // Largest first, each in the lowest gap among those that are live with it.
  std::vector<Tenant> tenants = transient_buffers(graph);
  std::ranges::stable_sort(tenants, std::greater{}, &Tenant::bytes);
  std::multimap<std::size_t, const Tenant*> placed;
  for (Tenant& tenant : tenants) {
    tenant.offset = plan.persistent_bytes;
    for (const auto& [offset, other] : placed) {
      if (!tenant.is_live_with(*other)) continue;
      if (tenant.offset + tenant.bytes <= offset) break;
      tenant.offset = std::max(tenant.offset, offset + other->bytes);
    }
    placed.emplace(tenant.offset, &tenant);
    plan.offsets[tenant.buffer] = tenant.offset;
    plan.bytes = std::max(plan.bytes, tenant.offset + tenant.bytes);
  }
  return plan;
}

}  // namespace voxtrain
