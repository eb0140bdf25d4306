#include "engine_trial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain::cuda {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

/// False if the engine cannot run here after all.
bool execute(const EngineTrial& trial, const Engine& engine) {
  if (cudnn().cudnnBackendExecute(trial.handle, engine.plan.get(), trial.operands.get()) ==
      CUDNN_STATUS_SUCCESS)
    return true;
  static_cast<void>(cudaGetLastError());  // a launch that was refused leaves an error behind
  return false;
}

double seconds_a_run(const EngineTrial& trial, const Engine& engine, int runs) {
  const Event start = make_event(true);
  const Event end = make_event(true);
  VOXTRAIN_CUDA(cudaEventRecord, start.get(), trial.context.compute());
  for (int run = 0; run < runs; ++run) {
    if (!execute(trial, engine)) return never;
  }
  VOXTRAIN_CUDA(cudaEventRecord, end.get(), trial.context.compute());
  trial.context.synchronise();
  return seconds_between(start, end) / runs;
}

/// Fastest first, and the spares last.
std::vector<const Engine*> ranked(const EngineTrial& trial, const std::vector<Engine>& engines) {
  std::vector<const Engine*> order;
  for (const Engine& engine : engines) order.push_back(&engine);
  if (std::ranges::count(engines, false, &Engine::is_spare) == 1) return order;

  std::vector<double> seconds(engines.size(), never);
  for (std::size_t i = 0; i < engines.size(); ++i) {
    // The first run loads the kernel, and only the contenders are worth more than one after it.
    if (engines[i].is_spare || !execute(trial, engines[i])) continue;
    seconds[i] = seconds_a_run(trial, engines[i], 1);
    if (seconds[i] < 1.5 * std::ranges::min(seconds))
      seconds[i] = std::min(seconds[i], seconds_a_run(trial, engines[i], 3));
  }
  std::ranges::stable_sort(order, {},
                           [&](const Engine* one) { return seconds[one - engines.data()]; });
  return order;
}

/// Whether the result that is in memory is right.
bool agrees_at_spots(const EngineTrial& trial) {
  const auto [count, parts] = work_out_spots(trial.context.launcher(), trial.probe, trial.spots);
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
  const double tolerance = trial.probe.type == DType::bf16 ? 2e-2 : 1e-3;
  return std::ranges::all_of(spots, [&](const Spot& spot) {
    return std::abs(spot.found - spot.expected) <= tolerance * (std::abs(spot.expected) + typical);
  });
}

}  // namespace

const Engine& EngineTrial::choose(const std::vector<Engine>& engines,
                                  const std::string& description) const {
  fill_random(context.launcher(), probe, false);
  bool has_any_run = false;
  for (const Engine* engine : ranked(*this, engines)) {
    fill_random(context.launcher(), probe, true);
    if (!execute(*this, *engine)) continue;
    if (agrees_at_spots(*this)) return *engine;
    has_any_run = true;
    warn("passing over cuDNN engine ", engine->name.number, " for the ", description,
         ", since its result is wrong");
  }
  fail("no cuDNN engine ", has_any_run ? "gave the right result for" : "could run", " the ",
       description, "; try another cuDNN release, and check the GPU");
}

}  // namespace voxtrain::cuda
