#include "net/networks.hpp"

namespace voxtrain::testing {
namespace {

TEST(MemoryPlan, NeverSharesMemoryBetweenLiveBuffersYetReusesIt) {
  const Graph graph = small_step().graph;
  const MemoryPlan plan = plan_memory(graph);
  for (const Ops& ops : graph.programs()) {
    // A buffer's bytes must not have been given to another since it was last touched.
    std::map<int, bool> is_intact;
    for (const Op& op : ops) {
      for (const Tensor& tensor : tensors_of(op)) {
        ASSERT_TRUE(is_intact.try_emplace(tensor.buffer, true).first->second) << name_of(op);
        for (auto& [other, intact] : is_intact) {
          const bool apart =
              plan.offsets[other] + graph.buffers()[other].bytes <= plan.offsets[tensor.buffer] ||
              plan.offsets[tensor.buffer] + graph.buffers()[tensor.buffer].bytes <=
                  plan.offsets[other];
          intact = intact && (apart || other == tensor.buffer);
        }
      }
    }
  }
  // No plan can take less than is in use at once.
  const Ops& ops = graph.programs().front();
  std::map<int, std::pair<std::size_t, std::size_t>> uses;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const Tensor& tensor : tensors_of(ops[i]))
      uses.try_emplace(tensor.buffer, i, i).first->second.second = i;
  }
  std::vector<std::size_t> in_use(ops.size());
  for (const auto& [buffer, span] : uses) {
    for (std::size_t i = span.first; i <= span.second; ++i)
      in_use[i] += graph.buffers()[buffer].lifetime == Lifetime::transient
                       ? graph.buffers()[buffer].bytes
                       : 0;
  }
  EXPECT_LT(plan.bytes - plan.persistent_bytes, std::ranges::max(in_use) * 21 / 20);
}

}  // namespace
}  // namespace voxtrain::testing
