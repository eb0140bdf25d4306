#include "pytorch_fixture.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include <map>
#include "voxtrain/graph/backward.hpp"
#include "voxtrain/graph/executable.hpp"
#include "voxtrain/model/weights.hpp"
#include "voxtrain/net/network.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain::testing {
namespace {

NetworkPlan fixture_plan(Architecture architecture) {
  NetworkPlan plan{.architecture = architecture,
                   .input_channels = 2,
                   .classes = 3,
                   .patch = {8, 16, 24},
                   .stages = {{16, {1, 3, 3}, {1, 1, 1}},
                              {4, {3, 3, 3}, {1, 2, 2}},
                              {5, {3, 3, 3}, {2, 2, 2}},
                              {6, {3, 3, 3}, {2, 2, 2}}}};
  for (std::size_t i = 0; i < plan.stages.size() && architecture != Architecture::unet; ++i)
    plan.stages[i].blocks = i == 1 ? 2 : 1;
  if (architecture == Architecture::resunet) plan.regions = {{1, 2}, {2}, {1}};
  return plan;
}

std::string in_group_of(const NetworkPlan& plan, const std::string& name) {
  return concat(plan.traits().name, '/', name);
}

/// The largest difference over the largest expected value.
float relative_error(const std::vector<float>& actual, const std::vector<float>& expected) {
  float difference = 0;
  float size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::isnan(actual.at(i))) return actual[i];
    difference = std::max(difference, std::abs(actual[i] - expected[i]));
    size = std::max(size, std::abs(expected[i]));
  }
  return difference / size;
}

std::vector<float> with_pitch(const std::vector<float>& values, std::size_t from, std::size_t to) {
  std::vector<float> result(values.size() / from * to);
  for (std::size_t voxel = 0; voxel < values.size() / from; ++voxel)
    std::copy_n(&values[voxel * from], std::min(from, to), &result[voxel * to]);
  return result;
}

void load(Executable& executable, const h5::File& fixture, const NetworkPlan& plan,
          const Parameters& parameters, const Tensor& input) {
  std::vector<float> flat(parameters.flat().elements());
  EXPECT_TRUE(take_weights(read_weights(fixture, in_group_of(plan, "parameters")), parameters, flat)
                  .empty());
  executable.write(parameters.flat(), flat);
  executable.write(input, with_pitch(fixture.read<float>("images"), input.channels, input.pitch));
}

void check_outputs(Device& device, const h5::File& fixture, const NetworkPlan& plan) {
  Graph graph({DType::f32, device.traits().channel_multiple});
  Parameters parameters(graph);
  Ops ops;
  Layers layers(graph, parameters, ops);
  const Tensor input = graph.like(graph.activation(2, plan.patch, 2), Lifetime::persistent);
  const std::vector<Tensor> logits = build_network(layers, plan, input, true);
  for (const Tensor& output : logits) graph.keep(output);
  const ProgramId forward = graph.add_program(ops);

  Executable executable(device, graph);
  load(executable, fixture, plan, parameters, input);
  executable.program(forward).run();
  ASSERT_EQ(logits.size(), fixture.members(in_group_of(plan, "logits")).size());
  for (std::size_t level = 0; level < logits.size(); ++level) {
    const auto ours = with_pitch(executable.read<float>(logits[level]), logits[level].pitch, 3);
    EXPECT_LT(
        relative_error(ours, fixture.read<float>(in_group_of(plan, concat("logits/", level)))),
        1e-4)
        << level;
  }
}

void check_gradients(const Weights& ours, const Weights& expected) {
  ASSERT_EQ(ours.size(), expected.size());
  for (const auto& [name, tensor] : expected)
    EXPECT_LT(relative_error(ours.at(name).values, tensor.values), 1e-3) << name;
}

void check_steps(Device& device, const h5::File& fixture, const NetworkPlan& plan,
                 const std::string& name, const Optimiser& optimiser) {
  const TrainingGraph step(
      {.network = plan, .optimiser = optimiser, .global_batch = 2, .micro_batch = 2},
      device.traits());
  Executable executable(device, step.graph);
  load(executable, fixture, plan, step.parameters, step.input);
  step.write_constants(executable);
  executable.write(step.labels, fixture.read<std::uint8_t>(in_group_of(plan, "labels")));
  const auto rates = fixture.read<float>("rates");
  const auto losses = fixture.read<float>(in_group_of(plan, "losses/" + name));
  for (std::size_t i = 0; i < rates.size(); ++i) {
    executable.program(step.accumulate_last).run();
    if (i == 0)
      check_gradients(to_weights(step.parameters, executable.read<float>(step.state.gradients)),
                      read_weights(fixture, in_group_of(plan, "gradients")));
    executable.write(step.state.learning_rate, std::array{rates[i]});
    executable.program(step.update).run();
    EXPECT_NEAR(executable.read<StepReport>(step.state.report).front().loss, losses[i], 1e-4)
        << name << " step " << i;
  }
}

}  // namespace

void check_against_pytorch(Device& device) {
  const h5::File fixture = h5::File::open(VOXTRAIN_SOURCE "/tests/fixtures/networks.h5",
                                          {"voxtrain test fixture", 1}, "run make_networks.py");
  for (const Architecture architecture :
       {Architecture::unet, Architecture::resunet, Architecture::resnet}) {
    const NetworkPlan plan = fixture_plan(architecture);
    SCOPED_TRACE(show(plan));
    check_outputs(device, fixture, plan);
    check_steps(device, fixture, plan, "nesterov",
                {Optimiser::Kind::nesterov, 0.9F, 0, 0.01F, 0.5F});
    check_steps(device, fixture, plan, "adamw", {Optimiser::Kind::adamw, 0.9F, 0.99F, 0.05F, 0.5F});
  }
}

void check_muon_against_pytorch(Device& device) {
  const h5::File fixture = h5::File::open(VOXTRAIN_SOURCE "/tests/fixtures/muon.h5",
                                          {"voxtrain test fixture", 1}, "run make_muon.py");
  const auto initial = fixture.read<float>("initial");
  const auto rates = fixture.read<float>("rates");
  const auto shapes = fixture.read<std::int32_t>("shapes");
  // TF32 in the products must still come nearer than PyTorch's own bf16 does.
  for (const DType precision : {DType::f32, DType::bf16}) {
    Graph graph({});
    const auto floats = [&](std::size_t count) {
      return graph.array(DType::f32, static_cast<int>(count), Lifetime::persistent);
    };
    const std::size_t count = initial.size();
    Update update{{Optimiser::Kind::muon, 0.7F, 0.99F, 0.2F, 1},
                  floats(count),
                  floats(count),
                  floats(count),
                  floats(count),
                  floats(1),
                  floats(1),
                  floats(3),
                  {},
                  precision};
    for (std::size_t i = 0, first = 0; i < shapes.size();
         first += update.filters.back().elements(), i += 2)
      update.filters.emplace_back(update.parameters.slice(first, shapes[i + 1])).batch = shapes[i];
    const ProgramId program = graph.add_program({update});
    Executable executable(device, graph);
    executable.write(update.parameters, initial);
    for (std::size_t step = 0; step < rates.size(); ++step) {
      executable.write(update.gradients, fixture.read<float>(concat("gradients/", step)));
      executable.write(update.learning_rate, std::array{rates[step]});
      executable.program(program).run();
    }
    std::vector<float> change = executable.read<float>(update.parameters);
    std::ranges::transform(change, initial, change.begin(), std::minus{});
    const auto exact = fixture.read<float>("change/float64");
    EXPECT_LT(
        relative_error(change, exact),
        precision == DType::f32 ? 1e-4 : relative_error(fixture.read<float>("change/bf16"), exact));
  }
}

void check_answers_against_pytorch(Device& device) {
  const h5::File fixture = h5::File::open(VOXTRAIN_SOURCE "/tests/fixtures/answers.h5",
                                          {"voxtrain test fixture", 1}, "run make_answers.py");
  using enum AnswerError;
  for (const auto& [name, error] :
       {std::pair{"cross-entropy", cross_entropy}, {"focal", focal}, {"huber", huber}}) {
    const auto expected = [&, group = name](const char* key) {
      return fixture.read<float>(concat(group, '/', key));
    };
    Graph graph({DType::f32, device.traits().channel_multiple});
    Parameters parameters(graph);
    Ops ops;
    const Tensor logits = graph.like(graph.activation(4, {1, 2, 3}, 5), Lifetime::persistent);
    const Tensor labels = graph.like({.batch = 4, .extent = {1, 2, 3}, .channels = 5, .pitch = 5},
                                     Lifetime::persistent);
    const Tensor loss = graph.array(DType::f32, 1, Lifetime::persistent);
    Layers(graph, parameters, ops).add_answer_loss({logits, labels, {}, 0.25F, error}, loss);
    Gradients gradients;
    ops.push_back(differentiate(graph, ops, gradients, {}).at(0));
    graph.keep(gradients.at(logits.buffer));
    const ProgramId program = graph.add_program(ops);

    Executable executable(device, graph);
    executable.write(logits, with_pitch(expected("logits"), 5, logits.pitch));
    executable.write(labels, expected("labels"));
    executable.program(program).run();
    EXPECT_LT(relative_error(executable.read<float>(loss), expected("loss")), 1e-5) << name;
    const auto gradient =
        with_pitch(executable.read<float>(gradients.at(logits.buffer)), logits.pitch, 5);
    EXPECT_LT(relative_error(gradient, expected("gradient")), 1e-5) << name;
  }
}

void check_undrawn_against_pytorch(Device& device) {
  const h5::File fixture = h5::File::open(VOXTRAIN_SOURCE "/tests/fixtures/undrawn.h5",
                                          {"voxtrain test fixture", 1}, "run make_undrawn.py");
  const std::map<std::string, Objective> objectives{
      {"dice", {}},
      {"balanced", {.lift = 10, .stray_share = 0.03F}},
      {"focal", {.is_focal = true}},
      {"tversky", {.miss_weight = 0.7F}},
      {"top-k", {.hardest_share = 0.1F}}};
  for (const auto& [name, objective] : objectives) {
    for (const bool has_regions : {false, true}) {
      const std::string group = (has_regions ? "regions/" : "softmax/") + name;
      Graph graph({DType::f32, device.traits().channel_multiple});
      Parameters parameters(graph);
      Ops ops;
      Layers layers(graph, parameters, ops);
      const Tensor logits = graph.like(graph.activation(3, {3, 5, 7}, 4), Lifetime::persistent);
      Regions form{{.logits = logits,
                    .labels = graph.planes(DType::u8, 3, logits.extent, Lifetime::persistent),
                    .weight = 1.0F / 3,
                    .objective = objective,
                    .emphasis = graph.array(DType::f32, 12, Lifetime::persistent)}};
      if (has_regions)
        form.members = graph.array(DType::u8, 16, Lifetime::persistent);
      else
        form.logits = layers.marginalise(logits, form.emphasis);
      const Tensor loss = graph.array(DType::f32, 1, Lifetime::persistent);
      layers.add_loss(form, loss);
      Gradients gradients;
      const Ops backward = differentiate(graph, ops, gradients, {});
      ops.insert(ops.end(), backward.begin(), backward.end());
      graph.keep(gradients.at(logits.buffer));
      const ProgramId program = graph.add_program(ops);

      Executable executable(device, graph);
      executable.write(logits, with_pitch(fixture.read<float>("logits"), 4, logits.pitch));
      executable.write(form.labels, fixture.read<std::uint8_t>("labels"));
      executable.write(form.emphasis, fixture.read<float>("drawn"));
      if (has_regions) executable.write(form.members, fixture.read<std::uint8_t>("members"));
      executable.program(program).run();
      EXPECT_LT(relative_error(executable.read<float>(loss), fixture.read<float>(group + "/loss")),
                1e-5)
          << group;
      const auto gradient =
          with_pitch(executable.read<float>(gradients.at(logits.buffer)), logits.pitch, 4);
      EXPECT_LT(relative_error(gradient, fixture.read<float>(group + "/gradient")), 1e-5) << group;
    }
  }
}

}  // namespace voxtrain::testing
