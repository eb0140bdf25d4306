#include "voxtrain/graph/memory.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/vectors.hpp"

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

/// The tensors of the sums and the exchanges that have been started, and not yet waited for.
class InFlight {
 public:
  /// Returns the tensors that are in use at `op`. Throws if it does not wait for one that it needs.
  std::vector<Tensor> pass(const Op& op) {
    if (const auto* wait = std::get_if<Wait>(&op)) {
      std::vector<Tensor> tensors;
      for (const Op& started : started_[wait->among]) append(tensors, tensors_of(started));
      started_.erase(wait->among);
      return tensors;
    }
    for (const auto& [axis, started] : started_) {
      for (const Op& earlier : started) {
        require(!overlap(writes_of(earlier), tensors_of(op)) &&
                    !overlap(reads_of(earlier), writes_of(op)),
                "a ", name_of(op), " does not wait for its ", name_of(earlier));
      }
    }
    if (std::holds_alternative<AllReduce>(op)) started_[Mesh::Axis::all].push_back(op);
    if (std::holds_alternative<Exchange>(op)) started_[Mesh::Axis::parts].push_back(op);
    return tensors_of(op);
  }

  [[nodiscard]] bool is_empty() const { return started_.empty(); }

 private:
  static bool overlap(const std::vector<Tensor>& some, const std::vector<Tensor>& others) {
    return std::ranges::find_first_of(some, others, [](const Tensor& a, const Tensor& b) {
             return a.buffer == b.buffer && a.offset < b.offset + b.bytes() &&
                    b.offset < a.offset + a.bytes();
           }) != some.end();
  }

  std::map<Mesh::Axis, Ops> started_;
};

std::vector<Tenant> transient_buffers(const Graph& graph) {
  std::vector<Tenant> tenants;
  for (const Buffer& buffer : graph.buffers()) {
    tenants.push_back({.buffer = static_cast<int>(tenants.size()),
                       .bytes = round_up(buffer.bytes, buffer_alignment)});
  }
  for (ProgramId program = 0; program < graph.programs().size(); ++program) {
    const Ops& ops = graph.programs()[program];
    InFlight in_flight;
    for (std::size_t i = 0; i < ops.size(); ++i) {
      for (const Tensor& tensor : in_flight.pass(ops[i]))
        tenants.at(tensor.buffer).spans.try_emplace(program, i, i).first->second.second = i;
    }
    require(in_flight.is_empty(), "a program does not wait for its last exchange");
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
