#include "engine_trial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain::cuda {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

struct Runner {
  const Engine* engine;
  std::function<void()> queue;
  double seconds = never;

  /// False if the engine cannot run here after all.
  [[nodiscard]] bool run() const try {
    queue();
    return true;
  } catch (const Error&) {
    static_cast<void>(cudaGetLastError());  // a launch that was refused leaves an error behind
    return false;
  }
};

double seconds_a_run(Context& context, const Runner& runner, int runs) {
  const Event start = make_event(true);
  const Event end = make_event(true);
  VOXTRAIN_CUDA(cudaEventRecord, start.get(), context.compute());
  for (int run = 0; run < runs; ++run) {
    if (!runner.run()) return never;
  }
  VOXTRAIN_CUDA(cudaEventRecord, end.get(), context.compute());
  context.synchronise();
  return seconds_between(start, end) / runs;
}

/// Fastest first, and the spares last.
void rank(Context& context, std::vector<Runner>& runners) {
  const auto is_timed = [](const Runner& runner) { return !runner.engine->is_spare(); };
  if (std::ranges::count_if(runners, is_timed) == 1) return;
  double best = never;
  for (Runner& runner : runners) {
    // The first run loads the kernel, and only the contenders are worth more than one after it.
    if (!is_timed(runner) || !runner.run()) continue;
    runner.seconds = seconds_a_run(context, runner, 1);
    if (runner.seconds < 1.5 * best)
      runner.seconds = std::min(runner.seconds, seconds_a_run(context, runner, 3));
    best = std::min(best, runner.seconds);
  }
  std::ranges::stable_sort(runners, {}, &Runner::seconds);
}

Probe probe_of(const ConvProblem& problem, const Memory& memory) {
  const auto operand = [&](const Tensor& tensor, int lanes) {
    return Probe::Operand{memory.at(tensor), tensor, lanes};
  };
  return {operand(problem.input, problem.input.pitch),
          operand(problem.weights, problem.weights.channels),
          operand(problem.output, problem.output.pitch),
          problem.stride,
          problem.padding,
          problem.dilation,
          problem.direction,
          problem.accumulate};
}

/// Whether the result that is in memory is right.
bool agrees_at_spots(const EngineTrial& trial, const Probe& probe) {
  const auto [count, parts] = work_out_spots(trial.context.launcher(), probe, trial.spots);
  std::vector<Spot> spots(std::size_t{1} * count * parts);
  trial.context.synchronise();  // the copy would wait too, but with no deadline
  VOXTRAIN_CUDA(cudaMemcpyAsync, spots.data(), trial.spots, spots.size() * sizeof(Spot),
                cudaMemcpyDeviceToHost, trial.context.compute());
  trial.context.synchronise();
  for (std::size_t i = count; i < spots.size(); ++i) spots[i % count].expected += spots[i].expected;
  spots.resize(count);

  double squares = 0;
  for (const Spot& spot : spots) squares += spot.expected * spot.expected;
  const double typical = std::sqrt(squares / count);
  const double tolerance = trial.problem.input.type == DType::bf16 ? 2e-2 : 1e-3;
  return std::ranges::all_of(spots, [&](const Spot& spot) {
    return std::abs(spot.found - spot.expected) <= tolerance * (std::abs(spot.expected) + typical);
  });
}

}  // namespace

const Engine& EngineTrial::choose(const Engines& engines) const {
  const Probe probe = probe_of(problem, memory);
  const std::string description = problem.description();
  std::vector<Runner> runners;
  for (const auto& engine : engines)
    runners.push_back({engine.get(), engine->bind(problem, memory)});
  fill_random(context.launcher(), probe, false);
  rank(context, runners);

  bool has_any_run = false;
  const auto winner = std::ranges::find_if(runners, [&](const Runner& runner) {
    fill_random(context.launcher(), probe, true);
    if (!runner.run()) return false;
    if (agrees_at_spots(*this, probe)) return true;
    has_any_run = true;
    warn("passing over cuDNN engine ", runner.engine->name(), " for the ", description,
         ", since its result is wrong");
    return false;
  });
  require(winner != runners.end(), "no cuDNN engine ",
          has_any_run ? "gave the right result for" : "could run", " the ", description,
          "; try another cuDNN release, and check the GPU");
  if (const auto& tell = context.options().on_trial) {
    TrialRecord record{description, winner->engine->name()};
    for (const Runner& runner : runners) {
      if (!runner.engine->is_spare())
        record.seconds.emplace_back(runner.engine->name(), runner.seconds);
    }
    tell(record);
  }
  return *winner->engine;
}

}  // namespace voxtrain::cuda
