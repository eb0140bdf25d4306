// When a run is validated, and what it keeps of that.
#include "validation.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain {
namespace {

using Stop = Run::Vote::Stop;

std::vector<std::size_t> sampled_cases(const Job& job) {
  std::vector<std::size_t> cases = curve_sample(job);
  for (std::size_t& entry : cases) entry = job.run.validation_cases()[entry];
  return cases;
}

std::int64_t windows_in_sample(const Job& job) {
  const Extent& patch = job.run.state.settings.network.patch;
  std::int64_t total = 0;
  for (const std::size_t index : sampled_cases(job)) {
    std::int64_t windows = 1;
    for (int axis = 0; axis < 3 && job.store.has_masks(); ++axis)
      windows *=
          std::ssize(window_starts(job.store.rows[index].geometry.extent[axis], patch[axis]));
    total += windows;
  }
  return total;
}

}  // namespace

bool is_validation_due(const Job& job) {
  const History& history = job.run.state.history;
  const Length& length = job.run.state.settings.length;
  if (job.run.validation_cases().empty() || job.run.is_trained()) return false;
  const Length every =
      job.options.validate_every.value_or(Length{divide_up(length.steps, 5), length.seconds / 5});
  const double before = history.size() > 1 ? history[history.size() - 2].seconds : 0;
  const bool is_time =
      every.steps > 0 ? std::ssize(history) % every.steps == 0
                      : every.seconds > 0 && std::floor(history.back().seconds / every.seconds) >
                                                 std::floor(before / every.seconds);
  if (!is_time || job.options.validate_every) return is_time;
  // A window costs about a third of a sample, so this holds validation under a twelfth of the time.
  const std::vector<std::int64_t>& earlier = job.run.state.curve.steps;
  const std::int64_t samples_since =
      history.back().samples - (earlier.empty() ? 0 : history[earlier.back() - 1].samples);
  return samples_since >= std::max<std::int64_t>(4 * windows_in_sample(job), 100);
}

void validate_sample(const Job& job) {
  ValidationState state;
  Validation validation(job, job.run.model(), sampled_cases(job), state, false);
  while (validation.score_some() && !validation.is_complete()) {
    const Stop stop = job.run.agree(job.cluster.gather_one(job.run.vote())).stop;
    if (stop == Stop::signal || stop == Stop::allocation) return;
  }
  if (!validation.is_complete()) return;
  Findings findings = validation.findings();
  const double score = findings.raw_score;
  note("step ", job.run.state.history.size(), ": ", headline_name(!job.store.has_masks()), ' ',
       show({score}, 4), " on ", counted(counted_cases(findings.scores), "validation case"));
  job.run.record(score, std::move(findings));
}

Stop validate_all(const Job& job) {
  Run& run = job.run;
  if (run.validation_cases().empty()) return Stop::no;
  ValidationState& state = run.state.validation;
  Validation validation(job, run.model(), run.validation_cases(), state, true);
  const std::size_t first = state.done.size();
  std::size_t saved = first;
  Progress progress("validating", "cases");
  while (validation.score_some() && !validation.is_complete()) {
    const Run::Vote vote = run.agree(job.cluster.gather_one(run.vote()));
    if (state.done.size() > saved && (vote.checkpoint_due || vote.stop != Stop::no)) {
      run.save_checkpoint();
      saved = state.done.size();
    }
    if (vote.stop != Stop::no) return vote.stop;
    progress.update(static_cast<std::int64_t>(state.done.size() - first),
                    static_cast<std::int64_t>(run.validation_cases().size() - first));
  }
  run.record(validation.raw_score(curve_sample(job)), validation.findings());
  return Stop::no;
}

}  // namespace voxtrain
