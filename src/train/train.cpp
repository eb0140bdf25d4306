// A run from its start to its end, or to a pause. Every rank goes through all of this.
#include <algorithm>

#include "checkup.hpp"
#include "starting.hpp"
#include "step_log.hpp"
#include "stepper.hpp"
#include "validation_schedule.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/train/sharing.hpp"
#include "voxtrain/train/train.hpp"
#include "workload.hpp"

namespace voxtrain {
namespace {

struct Loop {
  /// Ends with a checkpoint on its way to disk.
  Stop take_steps() {
    start_stepper();
    if (!run.state.history.empty() && !stepper->fresh_parameters().empty())
      warn("starting afresh, since their shapes changed: ",
           join(stepper->fresh_parameters(), ", "));
    note("memory: ", show_bytes(stepper->planned_bytes()), " a rank, for ",
         counted(work.step.micro_batch, "sample"), " at a time");
    cluster.barrier();
    clock.lap();
    Progress progress("training", "samples", log.fraction_done());
    while (true) {
      if (const Stop stop = check_up_if_due(); stop != Stop::no) {
        checkpoint(true, false);
        return stop;
      }
      const double learning_rate = log.next_learning_rate();
      const PhaseSeconds phases = stepper->step(static_cast<float>(learning_rate));
      const Vote vote = compare_notes(learning_rate, phases);

      const bool is_last = run.is_trained() || vote.stop != Stop::no;
      const std::int64_t every = options.checkpoint_every.steps;
      const bool validates =
          (vote.stop == Stop::no || vote.stop == Stop::stop_after) && validator.is_due();
      const bool checkpoints = is_last || validates || vote.disk.checkpoint_due ||
                               (every > 0 && std::ssize(run.state.history) % every == 0);
      record(stepper->take_reports(checkpoints));
      if (checkpoints) checkpoint(is_last, validates);
      writer.refresh_results(run, log.complete_steps());
      if (is_last) {
        log.sum_up(cluster);
        return run.is_trained() ? Stop::no : vote.stop;
      }
      progress.update(log.fraction_done(), log.samples(), log.status(cluster.size()));
    }
  }

  void start_stepper() {
    const Settings& settings = run.state.settings;
    cluster.divide(work.split.parts);  // validation may have had other replicas
    stepper = std::make_unique<Stepper>(device, work.step, run.state.learnt, settings.seed);
    run.state.learnt = {};
    start_feed();
  }

  void start_feed() {
    const int batch = run.state.settings.batch_size;
    feeding = stepper->feed(sampler, work.samples(),
                            {std::ssize(run.state.history),
                             share_of_batch(batch, cluster.replica(), cluster.replicas())},
                            work.loader_threads);
  }

  /// It comes before a step, so that a run which pauses meets it at the same one.
  Stop check_up_if_due() {
    if (!is_checkup_due(run)) return Stop::no;
    record(stepper->take_reports(true));
    feeding.reset();
    const Stop stop = check_up(cluster, run, work, *stepper, votes);
    sampler = Sampler(run.view(), sampling_of(run, work.split));
    start_feed();
    return stop;
  }

  /// The one exchange between steps: the ranks' times, and their votes.
  Vote compare_notes(double learning_rate, PhaseSeconds phases) {
    struct Notes {
      Vote vote;
      PhaseSeconds phases;
      double clock;
      bool lacks_data;
    };
    phases.all_reduce += last_exchange_seconds;
    const Stopwatch exchange;
    const auto all = cluster.gather_one(Notes{
        votes.mine(), phases, clock.seconds() - validating_seconds, !stepper->failure().empty()});
    if (std::ranges::any_of(all, &Notes::lacks_data)) stop_for_lack_of_data();
    last_exchange_seconds = exchange.seconds();

    std::vector<Vote> cast;
    std::vector<PhaseSeconds> times;
    for (const Notes& notes : all) {
      cast.push_back(notes.vote);
      times.push_back(notes.phases);
    }
    log.add_step(learning_rate, all.front().clock, times);
    Vote agreed = votes.count(cast);
    if (agreed.stop == Stop::no && log.steps() == options.stop_after_steps)
      agreed.stop = Stop::stop_after;
    return agreed;
  }

  /// Every rank gets the same reports, since they follow from the summed gradients.
  void record(const std::vector<StepReport>& reports) {
    const std::optional<std::string> failure = log.add_reports(reports);
    if (!failure) return;
    writer.save_results(run, log.complete_steps());
    writer.flush();
    fail<SharedError>(*failure);
  }

  void checkpoint(bool is_last, bool validates) {
    check_replicas(cluster, stepper->parameters_checksum(), std::ssize(run.state.history));
    run.state.learnt = stepper->learnt(cluster.group(Mesh::Axis::all));
    if (options.profiles && run.is_trained())
      note("a step of rank 0:\n", profile_table(stepper->profile()));
    if (!validates) {
      writer.save_checkpoint(run);
      if (!is_last) run.state.learnt = {};
      return;
    }
    const Stopwatch pause;
    feeding.reset();
    stepper.reset();  // the step may fill the device, and prediction needs room
    try {
      validator.validate_sample();
    } catch (const SharedError&) {
      writer.save_checkpoint(run);
      writer.flush();
      throw;
    }
    writer.save_checkpoint(run);
    if (!is_last) start_stepper();
    validating_seconds += pause.seconds();
  }

  /// The step that has just been queued was skipped, so the run is as the one before left it.
  void stop_for_lack_of_data() {
    std::vector<StepReport> reports = stepper->take_reports(true);
    reports.pop_back();
    record(reports);
    if (log.steps() > 0) checkpoint(true, false);
    writer.flush();
    const std::size_t done = run.state.history.size();
    cluster.together([&] {
      require(stepper->failure().empty(), stepper->failure(),
              done == 0 ? ""
                        : concat("\nThe run has a checkpoint after step ", done,
                                 "; run the same command again to go on."));
    });
  }

  Cluster& cluster;
  Device& device;
  const Invocation& options;
  const Workload& work;
  Run& run;
  RunWriter& writer;
  Votes& votes;
  ValidationSchedule& validator;

  Sampler sampler{run.view(), sampling_of(run, work.split)};
  StepLog log{run.state, sampler};
  std::unique_ptr<Stepper> stepper;
  Stepper::Feeding feeding;
  Stopwatch clock;
  double validating_seconds = 0;  ///< which are not training time
  double last_exchange_seconds = 0;
};

}  // namespace

RunOutcome train_run(Cluster& cluster, Device& device, const Invocation& options,
                     StoreIndex store) {
  const RunFolder folder{options.run};
  RunWriter writer(cluster, options);
  Votes votes(cluster, writer, options.stop_after_seconds);
  std::optional<Checkpoint> found = writer.open();
  const std::optional<Settings> begun = found ? found->settings : options.sibling;
  if (begun && !options.accept_changes)
    cluster.together([&] { keep_to_edition(store, begun->store_identity); });
  if (options.pretrains || (begun && !traits_of(begun->network.task).has_labels)) {
    store = without_labels(std::move(store));
  } else {
    require<SharedError>(traits_of(store.task()).has_labels, options.store.string(),
                         ": has no labels; give --pretrain, or a store that has some");
  }
  Run run = start_run(cluster, options, store, device.traits(), std::move(found));
  run.drops_specks = !options.keeps_all_components;
  const bool draws_snapshots = options.draws_snapshots && (!begun || begun->draws_snapshots);
  run.state.settings.draws_snapshots = draws_snapshots;
  if (writer.has_end_of(run)) {
    if (draws_snapshots || !writer.has_snapshots()) {
      writer.close();
      return {.folder = folder, .was_finished = true};
    }
    require<SharedError>(options.accept_changes && !run.state.learnt.parameters.empty(),
                         folder.path.string(),
                         ": is finished, and has slices of its scans; --accept-changes scores it "
                         "again without them, if it has its checkpoint");
    run.is_changed = true;
    run.state.validation = {};
  }

  if (run.state.history.empty()) run.state.course = first_course(run);
  announce(run);
  const Workload work(cluster, device, options, run);
  ValidationSchedule validator(
      {cluster, device, store, *work.source, options.precision, options.surface_tolerance,
       draws_snapshots, options.split, options.cores},
      options.validate_every, run, writer, votes);
  writer.begin(run);

  Stop stop = Stop::no;
  if (!run.is_trained())
    stop = Loop{cluster, device, options, work, run, writer, votes, validator}.take_steps();
  if (stop == Stop::no) {
    writer.save_model(run);
    stop = validator.validate_all();
  }
  if (stop == Stop::no) writer.save_end(run);
  writer.close();
  return {.folder = folder,
          .stop = stop,
          .steps = run.state.history.size(),
          .is_trained = run.is_trained(),
          .validated = run.state.validation.done.size(),
          .validation_cases = run.validation_cases.size(),
          .evaluation = stop == Stop::no ? run.evaluation : std::nullopt};
}

}  // namespace voxtrain
