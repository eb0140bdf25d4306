#include "voxtrain/benchmark/step.hpp"

#include <algorithm>

#include "voxtrain/base/random.hpp"
#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/graph/executable.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {
namespace {

void write_random_batch(Executable& executable, const TrainingGraph& step, int classes) {
  Random random(0);
  with_activation_type(step.input.type, [&]<class T>(T) {
    std::vector<T> values(step.input.elements());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (static_cast<int>(i % step.input.pitch) < step.input.channels)
        values[i] = narrow<T>(random.normal());
    }
    executable.write(step.input, values);
  });
  std::vector<Label> labels(step.labels.elements());
  for (Label& label : labels) label = static_cast<Label>(random.below(classes));
  executable.write(step.labels, labels);
}

}  // namespace

StepTiming time_step(Device& device, const StepSpec& spec, int samples, int steps) {
  const TrainingGraph step(spec, device.traits());
  Executable executable(device, step.graph);
  step.write_parameters(executable, step.parameters.initial_values(0));
  executable.write(step.state.learning_rate, std::array{0.01F});
  step.write_constants(executable);
  write_random_batch(executable, step, spec.network.classes);

  std::vector<ProgramId> programs(samples / spec.micro_batch - 1, step.accumulate);
  programs.insert(programs.end(), {step.accumulate_last, step.update});

  constexpr int warm_up = 2;
  std::vector<double> seconds;
  for (int i = 0; i < warm_up + steps; ++i) {
    const Stopwatch watch;
    for (const ProgramId program : programs) executable.program(program).run();
    const StepReport report = executable.read<StepReport>(step.state.report).front();
    if (i >= warm_up) seconds.push_back(watch.seconds());
    require(std::isfinite(report.gradient_norm), "the timed step's gradient is not finite");
  }
  std::ranges::sort(seconds);

  StepTiming timing{.seconds = seconds[seconds.size() / 2], .planned_bytes = executable.bytes()};
  for (const ProgramId program : programs) timing.add_profile(executable, step.graph, program);
  return timing;
}

}  // namespace voxtrain
