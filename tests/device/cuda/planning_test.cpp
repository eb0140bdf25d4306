// The real cuDNN, planning for cards that are not here.
#include <set>

#include "fixture.hpp"
#include "plans.hpp"
#include "views.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain::testing {
namespace {

std::map<std::string, cuda::ConvProblem> convolutions_of_the_reference_networks(DType type) {
  std::map<std::string, cuda::ConvProblem> problems;
  const auto add = [&](const NetworkPlan& network, int batch) {
    const TrainingGraph step(
        {.network = network, .precision = type, .global_batch = batch, .micro_batch = batch},
        {.channel_multiple = gpu_channel_multiple});
    for (const Op& op : step.graph.programs()[step.accumulate]) {
      std::visit(
          [&](const auto& known) {
            if constexpr (requires { cuda::problem_of(known); }) {
              for (const auto& part : with_one_input_each(known))
                problems.emplace(cuda::problem_of(part).description(), cuda::problem_of(part));
            }
          },
          op);
    }
  };
  for (const auto& [data, batch] : {std::pair{DataShape{{1, 1, 1}, {36, 50, 35}, 1, 3}, 2},
                                    {{{1, 1, 1}, {36, 50, 35}, 1, 3}, 9},
                                    {{{3.27, 0.977, 0.977}, {52, 155, 150}, 1, 2}, 2},
                                    {{{1, 1, 1}, {128, 128, 128}, 4, 4}, 2},
                                    {{{1, 1, 1}, {1, 960, 999}, 3, 2}, 12}}) {
    add(plan_network(data), batch);
  }
  for (const NetworkPlan& network :
       {plan_classifier({{1, 1, 1}, {128, 128, 128}}), plan_classifier({{1, 1, 1}, {1, 224, 224}}),
        with_overrides(plan_network({{1, 1, 1}, {128, 128, 128}}), {1, 1, 1},
                       {.architecture = Architecture::resunet})})
    add(network, 2);
  return problems;
}

class Planning : public UnderHarness, public ::testing::WithParamInterface<const char*> {
 protected:
  Planning() { harness::settings().profile = GetParam(); }
  static constexpr std::size_t cap = std::size_t{1} << 30U;
};

TEST_P(Planning, EveryBf16ConvolutionGetsTensorCores) {
  const auto problems = convolutions_of_the_reference_networks(DType::bf16);
  EXPECT_GT(problems.size(), 200U);
  for (const auto& [name, problem] : problems) {
    const auto engines = cuda::find_plans(nullptr, problem, {.workspace_cap = cap});
    EXPECT_TRUE(engines.front().uses_tensor_cores) << name;
    EXPECT_LE(std::ranges::max(engines, {}, &cuda::Plan::workspace_bytes).workspace_bytes, cap)
        << name;
    EXPECT_TRUE(std::ranges::any_of(
        engines,
        [&](const cuda::Plan& other) { return other.name.number != engines.front().name.number; }))
        << name << " has no second engine to fall back on";
    const cuda::Plan repeatable =
        cuda::find_plans(nullptr, problem, {.deterministic = true, .workspace_cap = cap}).front();
    EXPECT_TRUE(repeatable.is_deterministic && repeatable.uses_tensor_cores) << name;
  }
}

TEST_P(Planning, EveryViewGetsTensorCores) {
  int count = 0;
  for (const auto& [name, problem] : convolutions_of_the_reference_networks(DType::bf16)) {
    for (const cuda::View& view : cuda::views_of(problem)) {
      if (!view.filter) continue;
      ++count;
      const auto plans = cuda::find_plans(
          nullptr, view.seen, {.workspace_cap = cap, .most = 1, .needs_tensor_cores = true});
      EXPECT_TRUE(!plans.empty() && plans.front().uses_tensor_cores) << name << ' ' << view.name;
    }
  }
  EXPECT_GT(count, 200);
}

TEST_P(Planning, EveryFp32ConvolutionGetsTrueFp32) {
  for (const auto& [name, problem] : convolutions_of_the_reference_networks(DType::f32)) {
    for (const bool deterministic : {false, true}) {
      const cuda::Plan engine = cuda::find_plans(nullptr, problem, {deterministic, cap}).front();
      EXPECT_FALSE(engine.uses_tensor_cores) << name;
      EXPECT_LE(engine.workspace_bytes, cap) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Card, Planning, ::testing::Values("a100", "h100"),
                         [](const auto& card) { return card.param; });

TEST(Convolution, SplitsABatchOfTwoBillionElements) {
  const Tensor wide{.batch = 16, .extent = {128, 128, 128}, .channels = 64, .pitch = 64};
  EXPECT_EQ((cuda::ConvProblem{{.input = wide, .output = wide}}.samples_per_call()), 8);
}

}  // namespace
}  // namespace voxtrain::testing
