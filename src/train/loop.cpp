#include <algorithm>
#include <cmath>
#include <set>

#include "phases.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/train/replicas.hpp"
#include "voxtrain/train/stepper.hpp"
#include "voxtrain/train/timing.hpp"

namespace voxtrain {
namespace {

using Stop = Run::Vote::Stop;

/// This many skipped steps in a row end the run.
constexpr int most_skipped_steps = 8;

class Loop {
 public:
  Loop(const Job& job, const Sampler& sampler, const StepSpec& spec)
      : job_(job),
        sampler_(sampler),
        settings_(job.run.state.settings),
        history_(job.run.state.history),
        first_step_(std::ssize(history_)),
        reported_(first_step_),
        start_(history_.empty() ? StepRecord{} : history_.back()),
        spec_(spec) {
    start_stepper();
    if (first_step_ > 0 && !stepper_->fresh_parameters().empty())
      warn("starting afresh, since their shapes changed: ",
           join(stepper_->fresh_parameters(), ", "));
    note("memory: ", show_bytes(stepper_->planned_bytes()), " a rank, for ",
         counted(spec.micro_batch, "sample"), " at a time");
  }

  Stop run() {
    job_.cluster.barrier();
    clock_.lap();
    Progress progress("training", "samples", fraction_done());
    while (true) {
      const double learning_rate = next_learning_rate();
      const PhaseSeconds phases = stepper_->step(static_cast<float>(learning_rate));
      const Run::Vote vote = record_step(learning_rate, phases);

      const bool is_last = job_.run.is_trained() || vote.stop != Stop::no;
      const std::int64_t every = job_.options.checkpoint_every.steps;
      const bool validates =
          (vote.stop == Stop::no || vote.stop == Stop::stop_after) && is_validation_due(job_);
      const bool checkpoints = is_last || validates || vote.checkpoint_due ||
                               (every > 0 && std::ssize(history_) % every == 0);
      record_reports(stepper_->take_reports(checkpoints));
      if (checkpoints) checkpoint(is_last, validates);
      job_.run.refresh_results(reported_);
      if (is_last) return finish(vote.stop);
      progress.update(fraction_done(), history_.back().samples - start_.samples, status());
    }
  }

 private:
  void start_stepper() {
    stepper_ = std::make_unique<Stepper>(job_.device, spec_, job_.run.state.learnt, settings_.seed);
    job_.run.state.learnt = {};
    stepper_->start_feed(
        sampler_, job_.source,
        {std::ssize(history_),
         share_of_batch(settings_.batch_size, job_.cluster.rank(), job_.cluster.size())},
        job_.loader_threads);
  }

  [[nodiscard]] double fraction_done() const {
    return settings_.length.fraction(std::ssize(history_),
                                     history_.empty() ? 0 : history_.back().seconds);
  }

  [[nodiscard]] double next_learning_rate() const {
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

  /// The one exchange between steps: the ranks' times, and their votes.
  Run::Vote record_step(double learning_rate, PhaseSeconds phases) {
    struct Ballot {
      Run::Vote vote;
      PhaseSeconds phases;
      double clock;
      bool lacks_data;
    };
    phases.all_reduce += last_exchange_seconds_;
    const Stopwatch exchange;
    const auto ballots = job_.cluster.gather_one(Ballot{job_.run.vote(), phases,
                                                        clock_.seconds() - validating_seconds_,
                                                        !stepper_->failure().empty()});
    if (std::ranges::any_of(ballots, &Ballot::lacks_data)) stop_for_lack_of_data();
    last_exchange_seconds_ = exchange.seconds();

    std::vector<Run::Vote> votes;
    std::vector<PhaseSeconds> times;
    for (const Ballot& ballot : ballots) {
      votes.push_back(ballot.vote);
      times.push_back(ballot.phases);
    }
    const std::int64_t steps_here = std::ssize(history_) + 1 - first_step_;
    history_.push_back({.learning_rate = learning_rate,
                        .seconds = start_.seconds + ballots.front().clock,
                        .samples = start_.samples + steps_here * settings_.batch_size});
    timing_.add(times, history_.back());
    Run::Vote agreed = job_.run.agree(votes);
    if (agreed.stop == Stop::no && steps_here == job_.options.stop_after_steps)
      agreed.stop = Stop::stop_after;
    return agreed;
  }

  /// The step that has just been queued was skipped, so the run is as the one before left it.
  void stop_for_lack_of_data() {
    std::vector<StepReport> reports = stepper_->take_reports(true);
    reports.pop_back();
    record_reports(reports);
    if (std::ssize(history_) > first_step_) checkpoint(true, false);
    job_.run.flush();
    job_.cluster.together([&] {
      require(stepper_->failure().empty(), stepper_->failure(),
              history_.empty() ? ""
                               : concat("\nThe run has a checkpoint after step ", history_.size(),
                                        "; run the same command again to go on."));
    });
  }

  /// Every rank gets the same reports, since they follow from the summed gradients.
  void record_reports(const std::vector<StepReport>& reports) {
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
        job_.run.save_results(reported_);
        job_.run.flush();
        fail<SharedError>("the gradient was not finite in steps ", first + 1, " to ", reported_,
                          ", whose cases are ", cases_of(first, reported_),
                          "; check those scans, or start again with a lower --learning-rate");
      }
    }
  }

  [[nodiscard]] std::string cases_of(std::int64_t first_step, std::int64_t end_step) const {
    std::set<std::string> names;
    for (std::int64_t step = first_step; step < end_step; ++step) {
      for (int slot = 0; slot < settings_.batch_size; ++slot)
        names.insert(job_.store.names[sampler_.case_at(step, slot)]);
    }
    return join(names, ", ");
  }

  void checkpoint(bool is_last, bool validates) {
    check_replicas(job_.cluster, stepper_->parameters_checksum(), std::ssize(history_));
    if (is_last || validates || job_.cluster.is_root()) job_.run.state.learnt = stepper_->learnt();
    if (job_.options.profiles && job_.run.is_trained())
      note("a step of rank 0:\n", profile_table(stepper_->profile()));
    if (!validates) {
      job_.run.save_checkpoint();
      if (!is_last) job_.run.state.learnt = {};
      return;
    }
    const Stopwatch pause;
    stepper_.reset();  // the step may fill the device, and prediction needs room
    try {
      validate_sample(job_);
    } catch (const SharedError&) {
      job_.run.save_checkpoint();
      job_.run.flush();
      throw;
    }
    job_.run.save_checkpoint();
    if (!is_last) start_stepper();
    validating_seconds_ += pause.seconds();
  }

  [[nodiscard]] std::string status() const {
    std::string text =
        concat("step ", history_.size(), mean_loss_ ? ", loss " + fixed(*mean_loss_, 3) : "");
    if (progress_is_a_bar()) return text;
    return concat(text, ", ", timing_.shares(),
                  job_.cluster.size() > 1 ? concat(", slowest rank ", timing_.slowest_rank()) : "");
  }

  [[nodiscard]] Stop finish(Stop stop) const {
    const double seconds = history_.back().seconds - start_.seconds;
    note("trained ", counted(std::ssize(history_) - first_step_, "step"), " in ",
         show_seconds(seconds), ", at ",
         fixed(static_cast<double>(history_.back().samples - start_.samples) / seconds, 2),
         " samples/s");
    note(timing_.verdict(job_.cluster.host_of(timing_.slowest_rank()),
                         settings_.batch_size % job_.cluster.size() == 0));
    return job_.run.is_trained() ? Stop::no : stop;
  }

  const Job& job_;
  const Sampler& sampler_;
  const Settings& settings_;
  History& history_;
  std::int64_t first_step_;
  std::int64_t reported_;  ///< steps whose loss has come back from the device
  StepRecord start_;
  const StepSpec& spec_;
  std::unique_ptr<Stepper> stepper_;
  Timing timing_;
  Stopwatch clock_;
  double validating_seconds_ = 0;  ///< which are not training time
  double last_exchange_seconds_ = 0;
  std::optional<double> mean_loss_;
};

}  // namespace

Stop run_steps(const Job& job, const Sampler& sampler, const StepSpec& spec) {
  return Loop(job, sampler, spec).run();
}

}  // namespace voxtrain
