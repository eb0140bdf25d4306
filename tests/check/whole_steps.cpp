#include "whole_steps.hpp"

#include <cmath>
#include <cstring>

#include "operators/reference.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/graph/executable.hpp"
#include "voxtrain/graph/muon.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain::testing {
namespace {

constexpr std::array rates{0.02F, 0.1F, 0.01F, 0.05F};
constexpr Extent patch{4, 8, 12};
constexpr int samples = 2;

/// Muon's steps do not shrink with the gradient, and its rates are lower.
float rate_of(std::size_t step, Optimiser::Kind optimiser) {
  return rates[step] * (optimiser == Optimiser::Kind::muon ? 0.1F : 1.0F);
}

TrainingGraph small_step(DeviceTraits traits, DType precision, Optimiser::Kind optimiser) {
  traits.bucket_bytes = 4096;
  TrainingGraph step{
      {.network = {.classes = 3, .patch = patch, .stages = {{8}, {12, {3, 3, 3}, {2, 2, 2}}}},
       .optimiser = {.kind = optimiser, .momentum = 0.5F, .clip_norm = 12},
       .precision = precision,
       .global_batch = samples,
       .micro_batch = samples,
       .largest_crop = patch,
       .ranks = 1},
      traits};
  if (precision == DType::f32) return step;
  // Rounding puts some values on the other side of the activation's kink, which in so small a
  // network moves the gradient by a tenth. A gentler kink lets bf16 be held closely.
  Ops ops = step.graph.programs()[step.accumulate_last];
  for (Op& op : ops) {
    std::visit(
        []<class Known>(Known& known) {
          if constexpr (std::is_base_of_v<Norm, Known>) known.negative_slope = 0.9F;
        },
        op);
  }
  step.accumulate_last = step.graph.add_program(std::move(ops));
  return step;
}

struct Batch {
  explicit Batch(std::size_t step) {
    Random random(step);
    for (std::size_t i = 0; i < labels.size(); ++i) {
      labels[i] = static_cast<Label>(random.below(3));
      image[i] = narrow<Half>(static_cast<float>(labels[i]) + 0.5F * random.normal());
    }
    intensities[step % samples] = {.contrast = 1.2F, .gamma = 0.8F, .blur = {0.5F, 0.5F, 0.5F}};
  }

  std::array<SampleGeometry, samples> geometries{{{.crop = patch}, {.crop = patch}}};
  std::array<IntensityChange, samples> intensities{};
  std::array<Half, std::size_t{samples} * patch[0] * patch[1] * patch[2]> image{};
  std::array<Label, std::size_t{samples} * patch[0] * patch[1] * patch[2]> labels{};
};

std::vector<float> changes_in(const std::function<std::vector<float>(const Tensor&)>& read,
                              const TrainingGraph& step) {
  std::vector<float> parameters = read(step.state.parameters);
  const std::vector<float> exact = read(step.state.exact_filters());
  for (const Share& filter : muon::filter_shares(step.state))
    std::copy_n(&exact[filter.first], filter.count, &parameters[filter.first]);
  std::ranges::transform(parameters, step.parameters.initial_values(0), parameters.begin(),
                         std::minus{});
  return parameters;
}

}  // namespace

WholeSteps steps_on_device(Device& device, DType precision, Optimiser::Kind optimiser) {
  const TrainingGraph step = small_step(device.traits(), precision, optimiser);
  Executable executable(device, step.graph);
  step.write_parameters(executable, step.parameters.initial_values(0));
  const auto staging = [&](const auto& value) {
    auto made = device.make_staging(sizeof value);
    std::memcpy(made->host().data(), &value, sizeof value);
    return made;
  };
  const auto piece = [&](std::size_t offset, const Tensor& tensor) {
    return Staging::Piece{offset, tensor.bytes(), executable.address(tensor)};
  };

  std::vector<std::array<std::unique_ptr<Staging>, 3>> slots;
  for (std::size_t i = 0; i < rates.size(); ++i)
    slots.push_back({staging(Batch(i)), staging(rate_of(i, optimiser)), staging(StepReport{})});
  for (const auto& [batch, rate, report] : slots) {
    batch->upload(std::array{piece(offsetof(Batch, geometries), step.crops.geometries),
                             piece(offsetof(Batch, intensities), step.crops.intensities),
                             piece(offsetof(Batch, image), step.crops.images),
                             piece(offsetof(Batch, labels), step.crops.masks)});
    executable.program(step.accumulate_last).run();
    rate->upload(std::array{piece(0, step.state.learning_rate)});
    executable.program(step.update).run();
    report->download(piece(0, step.state.report));
  }

  // The last upload first: it must not overtake the steps that need the earlier ones.
  slots.back().front()->wait();
  WholeSteps result;
  for (const auto& [batch, rate, report] : slots) {
    report->wait();
    std::memcpy(&result.losses.emplace_back(), report->host().data(), sizeof(float));
  }
  result.parameters =
      changes_in([&](const Tensor& tensor) { return executable.read<float>(tensor); }, step);
  return result;
}

WholeSteps steps_in_reference(const DeviceTraits& traits, DType precision,
                              Optimiser::Kind optimiser) {
  const TrainingGraph step = small_step(traits, precision, optimiser);
  Reference memory;
  for (const Tensor& tensor : reads_of(step.state)) std::ranges::fill(memory.buffer_of(tensor), 0);
  for (const Tensor& tensor : {step.state.parameters, step.state.exact_filters()})
    std::ranges::copy(step.parameters.initial_values(0), memory.buffer_of(tensor).begin());
  for (const Tensor& filter : step.state.filters) {
    for (std::int64_t i = 0; i < filter.elements() && step.state.masters.exists(); ++i)
      memory.at(filter, i) = Reference::rounded(memory.at(filter, i), DType::bf16);
  }
  const auto put_records = [&](const Tensor& tensor, const auto& records) {
    const auto bytes = std::as_bytes(std::span(records));
    memory.records[tensor.buffer].assign(bytes.begin(), bytes.end());
  };

  WholeSteps result;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    const Batch batch(i);
    put_records(step.crops.geometries, batch.geometries);
    put_records(step.crops.intensities, batch.intensities);
    std::ranges::transform(batch.image, memory.buffer_of(step.crops.images).begin(),
                           [](Half value) { return widen(value); });
    std::ranges::copy(batch.labels, memory.buffer_of(step.crops.masks).begin());
    memory.at(step.state.learning_rate, 0) = rate_of(i, optimiser);
    memory.run(step.graph.programs()[step.accumulate_last]);
    memory.run(step.graph.programs()[step.update]);
    result.losses.push_back(static_cast<float>(memory.at(step.state.report, 0)));
  }
  result.parameters = changes_in(
      [&](const Tensor& tensor) {
        const std::vector<double>& values = memory.buffer_of(tensor);
        return std::vector<float>(values.begin(), values.end());
      },
      step);
  return result;
}

void check_close(const WholeSteps& actual, const WholeSteps& expected, double tolerance) {
  require(std::ranges::equal(actual.losses, expected.losses,
                             [&](float a, float b) { return std::abs(a - b) <= tolerance; }),
          "the losses are ", join(actual.losses, " "), ", not ", join(expected.losses, " "));
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.parameters.size(); ++i) {
    difference += std::pow(actual.parameters.at(i) - expected.parameters[i], 2);
    size += std::pow(expected.parameters[i], 2);
  }
  require(size > 0 && std::sqrt(difference / size) <= 15 * tolerance,
          "the parameters' changes are off by ", std::sqrt(difference / size), " of their size");
}

}  // namespace voxtrain::testing
