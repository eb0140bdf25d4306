#include <future>
#include <numeric>

#include "net/networks.hpp"
#include "support/thread_mesh.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/net/splitting.hpp"
#include "voxtrain/run/recipe.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain::testing {
namespace {

using Tamper = std::function<void(Ops&)>;

/// One part's share of the loss, followed by its share of the gradients.
std::vector<float> part_of_step(StepSpec spec, int part, PostOffice& post, const Tamper& tamper) {
  spec.split.part = part;
  ThreadMesh mesh(post, part, spec.split.parts);
  const auto device = make_cpu_device({}, mesh);
  TrainingGraph step(spec, device->traits());
  Ops ops = step.graph.programs()[step.accumulate];
  // Rounding across the activation's kink would hide smaller faults.
  for (Op& op : ops) {
    std::visit(
        []<class Known>(Known& known) {
          if constexpr (std::is_base_of_v<Norm, Known>)
            known.negative_slope = std::max(known.negative_slope, 0.9F);
        },
        op);
  }
  tamper(ops);
  const ProgramId program = step.graph.add_program(ops);
  Executable executable(*device, step.graph);
  step.write_constants(executable);
  executable.write(step.state.parameters, step.parameters.initial_values(0));

  Random random(1);
  std::vector<Half> images(step.crops.images.elements());
  for (Half& value : images) value = narrow<Half>(random.normal());
  std::vector<Label> masks(step.crops.masks.elements());
  for (Label& label : masks) label = static_cast<Label>(random.below(3));
  const Extent& patch = spec.network.patch;
  const Warp turned{{{{0.875, 0.25, 0}, {-0.25, 0.875, 0.125}, {0, 0.125, -1}}}, true};
  std::vector<IntensityChange> changes(std::size_t{2} * spec.network.input_channels);
  Augmentation always = make_recipe("nnunet", {}).augmentation;
  for (Chance* chance : {&always.noise, &always.blur, &always.contrast, &always.low_resolution,
                         &always.gamma, &always.inverted_gamma})
    chance->probability = 1;
  draw_intensity_changes(always, {1, 1, 1}, Random(voxels(patch)), changes);
  changes.back().blur.fill(always.blur.high);
  changes.back().resolution.fill(always.low_resolution.low);
  executable.write(step.crops.images, images);
  if (step.crops.masks.type == DType::f32) {
    std::vector<float> answers(masks.begin(), masks.end());
    std::ranges::replace(answers, 2.0F, std::nanf(""));
    executable.write(step.crops.masks, answers);
  } else {
    executable.write(step.crops.masks, masks);
  }
  executable.write(step.crops.intensities, changes);
  executable.write(step.crops.geometries,
                   std::array{place_patch({.extent = patch}, {}, {.extent = patch}),
                              place_patch({.extent = patch}, turned, {.extent = patch})});
  executable.program(program).run();
  std::vector<float> result = executable.read<float>(step.state.gradients);
  result.insert(result.begin(), executable.read<float>(step.state.loss).front());
  return result;
}

std::vector<float> whole_step(const StepSpec& spec, const Tamper& tamper = [](Ops& /*ops*/) {}) {
  PostOffice post;
  std::vector<std::future<std::vector<float>>> parts(spec.split.parts);
  for (int part = 0; part < spec.split.parts; ++part)
    parts[part] = std::async(std::launch::async, part_of_step, spec, part, std::ref(post), tamper);
  std::vector<float> total;
  for (auto& part : parts) {
    const std::vector<float> share = part.get();
    total.resize(share.size());
    std::ranges::transform(total, share, total.begin(), std::plus{});
  }
  return total;
}

/// The loss, and each parameter's gradient by its length.
::testing::AssertionResult agrees_with_unsplit(
    StepSpec spec, const Tamper& tamper = [](Ops& /*ops*/) {}) {
  const std::vector<float> split = whole_step(spec, tamper);
  spec.split = {};
  const std::vector<float> whole = whole_step(spec);
  if (!(std::abs(split[0] - whole[0]) < 1e-5))
    return ::testing::AssertionFailure() << "the loss is " << split[0] << ", not " << whole[0];
  const double all =
      std::sqrt(std::inner_product(whole.begin() + 1, whole.end(), whole.begin() + 1, 0.0));
  const TrainingGraph step(spec, {});
  for (const Parameter& parameter : step.parameters.list()) {
    double errors = 0;
    double squares = 0;
    for (std::int64_t i = 1 + parameter.first();
         i <= parameter.first() + parameter.values.elements(); ++i) {
      errors += std::pow(split[i] - whole[i], 2);
      squares += std::pow(whole[i], 2);
    }
    if (!(std::sqrt(errors) < 2e-3 * std::sqrt(squares) + 1e-5 * all))
      return ::testing::AssertionFailure()
             << parameter.name << " is off by " << std::sqrt(errors / squares);
  }
  return ::testing::AssertionSuccess();
}

StepSpec drawn_step(Random random) {
  const auto below = [&](int count) { return static_cast<int>(random.below(count)); };
  NetworkPlan network{.architecture = static_cast<Architecture>(below(3)),
                      .input_channels = 1 + below(2),
                      .classes = 3};
  const int width = std::array{3, 4, 16}[below(3)];
  for (int level = 0, depth = 2 + below(3); level < depth; ++level) {
    Stage& stage =
        network.stages.emplace_back(Stage{.channels = width * (1 + level), .blocks = 1 + below(2)});
    for (int axis = 0; axis < 3; ++axis) {
      stage.kernel[axis] = random.chance(0.85F) ? 3 : 1;
      stage.stride[axis] = level > 0 && random.chance(0.7F) ? 2 : 1;
    }
  }
  const Extent multiple = total_stride(network.stages);
  for (int axis = 0; axis < 3; ++axis)
    network.patch[axis] = multiple[axis] * (2 + below(multiple[axis] > 4 ? 1 : 4));
  if (network.has_decoder() && random.chance(0.3F)) network.regions = {{1, 2}, {2}, {1}};
  if (network.has_decoder() && network.regions.empty() && random.chance(0.3F)) network.classes = 9;

  Split split{.axis = below(3), .margin = reach_of_changes(make_recipe("nnunet", {}).augmentation)};
  split.units = network.patch[split.axis];
  for (int level = 0, deepest = below(static_cast<int>(network.stages.size())); level <= deepest;
       ++level)
    split.units /= network.stages[level].stride[split.axis];
  split.parts = 2 + below(std::min(split.units - 1, 3));
  return {.network = network,
          .global_batch = 2,
          .micro_batch = 2,
          .largest_crop = network.patch,
          .objective = losses[below(losses.size())].objective,
          .split = split};
}

TEST(Split, GivesTheLossAndTheGradientsOfTheWholeSampleForAnyNetworkAndCut) {
  for (int seed = 0; seed < 40; ++seed) {
    const StepSpec spec = drawn_step(Random(seed));
    EXPECT_TRUE(agrees_with_unsplit(spec))
        << seed << ": " << show(spec.network) << "; " << show(spec.split, spec.network.patch, 1);
  }
}

TEST(Split, DoesSoForFindingsNumbersAndPretraining) {
  const std::array<Task, 3> others{tasks::Findings(), tasks::Regression(), tasks::Restoration()};
  for (int seed = 0; seed < 12; ++seed) {
    StepSpec spec = drawn_step(Random(seed));
    spec.network.task = others[seed % 3];
    spec.network.regions.clear();
    spec.network.classes = spec.network.input_channels;
    EXPECT_TRUE(agrees_with_unsplit(spec)) << seed << ": " << show(spec.network);
  }
}

StepSpec small_split() {
  return {
      .network = {.classes = 3, .patch = {8, 12, 8}, .stages = {{4}, {8, {3, 3, 3}, {2, 2, 2}}}},
      .global_batch = 2,
      .micro_batch = 2,
      .largest_crop = Extent{8, 12, 8},
      .split = {.parts = 2, .axis = 1, .units = 6, .margin = 7}};
}

/// Takes out the operation that is the `which`-th to be `chosen`.
Tamper without(int which, const std::function<bool(const Op&)>& chosen) {
  return [=](Ops& ops) {
    int seen = 0;
    std::erase_if(ops, [&](const Op& op) { return chosen(op) && seen++ == which; });
  };
}

TEST(Split, AMissingHaloOrMarginIsCaught) {
  ASSERT_TRUE(agrees_with_unsplit(small_split()));
  const auto adds_a_halo = [](const Op& op) {
    const auto* copy = std::get_if<CopySlices>(&op);
    return copy != nullptr && copy->accumulate;
  };
  for (int which = 0; which < 15; ++which)
    EXPECT_FALSE(agrees_with_unsplit(small_split(), without(which, adds_a_halo))) << which;
  StepSpec narrow = small_split();
  narrow.split.margin = 0;
  EXPECT_FALSE(agrees_with_unsplit(narrow));
}

TEST(Split, AMissingWaitIsCaught) {
  const auto waits = [](const Op& op) { return std::holds_alternative<Wait>(op); };
  for (const int which : {0, 5, 6})
    EXPECT_TRUE(fails_with([&] { whole_step(small_split(), without(which, waits)); },
                           {"does not wait for its exchange"}))
        << which;
}

TEST(Split, HalosTravelDuringTheirConvolutions) {
  const TrainingGraph step(small_split(), {});
  const Ops& ops = step.graph.programs()[step.accumulate];
  int overlapped = 0;
  for (std::size_t i = 1; i < ops.size(); ++i)
    overlapped += std::holds_alternative<Exchange>(ops[i - 1]) && flops_of(ops[i]) > 0 ? 1 : 0;
  EXPECT_EQ(overlapped, 2 * 6);  // each 3×3×3 convolution, both ways
}

TEST(Split, CutsTheLongestAxisEvenlyAndLeavesTheDeepestStagesWhole) {
  const NetworkPlan network = plan_network({{1, 1, 1}, {128, 128, 128}, 1, 3});
  EXPECT_EQ(show(split_of(network, 2, 0), network.patch, 1),
            "each sample over 2 ranks, as 64+64 slices along z; 1 replica");
  const Split eight = split_of(network, 8, 0);
  EXPECT_TRUE(eight.cuts({32, 32, 32}));
  EXPECT_FALSE(eight.cuts({4, 4, 4}));
  EXPECT_LE(split_of(network, 3, 0).slices_of(network.patch, 2).count,
            48);  // whole strides give 64
  EXPECT_EQ(split_of(hippocampus(), 2, 0).axis, 1);
}

TEST(Split, HalvesTheMemoryOfALargePatch) {
  StepSpec spec{.network = plan_network({{1, 1, 1}, {128, 128, 128}, 1, 3})};
  const std::size_t whole = plan_memory(TrainingGraph(spec, {}).graph).bytes;
  spec.split = split_of(spec.network, 2, 1);
  EXPECT_LT(plan_memory(TrainingGraph(spec, {}).graph).bytes, whole * 6 / 10);
}

TEST(Split, IsTheLeastThatTheBatchAndTheMemoryAllow) {
  const auto parts = [](int ranks, int batch, int fits_from) {
    return choose_parts(hippocampus(), ranks, {}, batch,
                        [&](const Split& split) { return split.parts >= fits_from; });
  };
  EXPECT_EQ(parts(8, 8, 1), 1);
  EXPECT_EQ(parts(8, 2, 1), 4);
  EXPECT_EQ(parts(12, 5, 1), 3);
  EXPECT_EQ(parts(12, 12, 5), 6);
  EXPECT_EQ(parts(4, 4, 99), 4);
  EXPECT_EQ(parts(59, 2, 1), 1);
  EXPECT_TRUE(
      fails_with([] { choose_parts(hippocampus(), 6, 4, 6, {}); },
                 {"--split 4: does not divide 6 ranks; give --split 3, or run on 8 ranks"}));
  EXPECT_TRUE(fails_with([] { choose_parts(hippocampus(), 60, 60, 6, {}); },
                         {"has 56 parts at most; give --split 30"}));
}

}  // namespace
}  // namespace voxtrain::testing
