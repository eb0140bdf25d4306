#include <algorithm>
#include <cmath>
#include <set>

#include "step_log.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain {

StepLog::StepLog(Checkpoint& state, const Sampler& sampler)
    : sampler_(sampler),
      settings_(state.settings),
      history_(state.history),
      first_step_(std::ssize(history_)),
      reported_(first_step_),
      start_(history_.empty() ? StepRecord{} : history_.back()) {}

double StepLog::fraction_done() const {
  return settings_.length.fraction(std::ssize(history_),
                                   history_.empty() ? 0 : history_.back().seconds);
}

double StepLog::next_learning_rate() const {
  // A timed schedule expects the next step to take as long as the mean so far.
  const auto steps = std::ssize(history_);
  const double seconds_after =
      steps > 0
          ? history_.back().seconds * static_cast<double>(steps + 1) / static_cast<double>(steps)
          : settings_.length.seconds / 1000;
  return settings_.learning_rate *
         settings_.recipe.rate_factor(fraction_done(),
                                      settings_.length.fraction(steps + 1, seconds_after));
}

void StepLog::add_step(double learning_rate, double seconds, std::span<const PhaseSeconds> ranks) {
  StepRecord& record = history_.emplace_back();
  record = {.learning_rate = learning_rate,
            .seconds = start_.seconds + seconds,
            .samples = start_.samples + samples()};
  timing_.add(ranks, record);
}

std::optional<std::string> StepLog::add_reports(const std::vector<StepReport>& reports) {
  constexpr int most_skipped_steps = 8;  // in a row
  for (const StepReport& report : reports) {
    StepRecord& record = history_[reported_++];
    record.loss = report.loss;
    record.gradient_norm = report.gradient_norm;
    if (std::isfinite(report.gradient_norm)) {
      mean_loss_ = std::lerp(mean_loss_.value_or(record.loss), record.loss, 0.05);
      continue;
    }
    warn("step ", reported_, " was skipped, since its gradient is not finite; its cases: ",
         cases_of(reported_ - 1, reported_));
    const std::int64_t first = reported_ - most_skipped_steps;
    if (first >= 0 && std::none_of(&history_[first], &record, [](const StepRecord& step) {
          return std::isfinite(step.gradient_norm);
        })) {
      return concat("the gradient was not finite in steps ", first + 1, " to ", reported_,
                    ", whose cases are ", cases_of(first, reported_),
                    "; check those scans, or start again with a lower --learning-rate");
    }
  }
  return std::nullopt;
}

std::string StepLog::cases_of(std::int64_t first_step, std::int64_t end_step) const {
  std::set<std::string> names;
  for (std::int64_t step = first_step; step < end_step; ++step) {
    for (int slot = 0; slot < settings_.batch_size; ++slot)
      names.insert(sampler_.store().names[sampler_.case_at(step, slot)]);
  }
  return join(names, ", ");
}

std::string StepLog::status(int ranks) const {
  std::string text =
      concat("step ", history_.size(), mean_loss_ ? ", loss " + fixed(*mean_loss_, 3) : "");
  if (progress_is_a_bar()) return text;
  return concat(text, ", ", timing_.shares(),
                ranks > 1 ? concat(", slowest rank ", timing_.slowest_rank()) : "");
}

void StepLog::sum_up(Cluster& cluster) const {
  const double seconds = history_.back().seconds - start_.seconds;
  note("trained ", counted(steps(), "step"), " in ", show_seconds(seconds), ", at ",
       fixed(static_cast<double>(samples()) / seconds, 2), " samples/s");
  note(timing_.verdict(cluster.host_of(timing_.slowest_rank()),
                       settings_.batch_size % cluster.replicas() == 0, cluster.parts() > 1));
}

}  // namespace voxtrain
