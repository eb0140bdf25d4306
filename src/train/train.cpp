#include "voxtrain/train/train.hpp"

#include "lineage.hpp"
#include "phases.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/feed/feed.hpp"

namespace voxtrain {
namespace {

using Stop = Run::Vote::Stop;

/// This rank's step, with as many samples at a time as suit its device.
StepSpec plan_step(const Cluster& cluster, Device& device, const TrainOptions& options,
                   const Checkpoint& state, const Sampler& sampler) {
  const Settings& settings = state.settings;
  // A run under way keeps its batch, so there spare ranks stand by instead.
  require<UsageError>(cluster.size() <= settings.batch_size || !state.history.empty(), "there are ",
                      cluster.size(), " ranks, but the batch has only ",
                      counted(settings.batch_size, "sample"),
                      "; run on fewer ranks, or give --batch-size ", cluster.size());
  StepSpec spec{.network = settings.network,
                .optimiser = settings.recipe.optimiser,
                .precision = options.precision,
                .global_batch = settings.batch_size,
                .largest_crop = sampler.largest_crop(),
                .all_reduce = cluster.size() > 1};
  const int samples = share_of_batch(settings.batch_size, cluster.rank(), cluster.size()).count;
  spec.stands_by = samples == 0;
  spec.micro_batch =
      fit_micro_batch(spec, std::max(samples, 1),
                      options.micro_batch.value_or(device.traits().largest_micro_batch), device);
  return spec;
}

/// The default is held to what an eighth of the rank's memory has room for.
int loader_threads(const Cluster& cluster, const TrainOptions& options, const Sampler& sampler,
                   int samples, bool is_streamed, bool on_gpu) {
  if (options.loader_threads) return *options.loader_threads;
  const std::int64_t room = available_memory() / cluster.node_size() / 8;
  int threads = default_loader_threads(sampler.store(), is_streamed, on_gpu, options.cores);
  while (threads > 1 && feed_bytes(sampler, samples, threads) > room) --threads;
  return threads;
}

void warn_of_trained_cases(const Run& run, const StoreIndex& store) {
  const std::vector<std::size_t>& rows = run.validation_cases();
  const Caveats caveats = caveats_for(run.state.lineage.value_or(Lineage()), store, rows);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (caveats.was_trained_on(i)) names.push_back(store.names[rows[i]]);
  }
  if (!names.empty())
    warn("these weights were or will be trained on ", names.size(), " of the ",
         counted(std::ssize(rows), "validation case"),
         ", which are left out of the score: ", some_of(names));
  if (caveats.may_be_trained_on && !rows.empty())
    warn(
        "it is not known which cases these weights were trained on before; any that are "
        "validated now will flatter the score");
}

void announce(const Run& run) {
  const auto& [identity, network, recipe, length, batch_size, learning_rate, fold, seed,
               init_from] = run.state.settings;
  note("network: ", show(network));
  note("recipe: ", recipe.name, ", batch ", batch_size, ", learning rate ", learning_rate, ", ",
       length.steps > 0 ? counted(length.steps, "step") : show_seconds(length.seconds),
       ", mirroring ", show_axes(recipe.augmentation.mirror));
  note("fold ", fold == all_folds ? "all" : concat(fold), ": ",
       counted(std::ssize(run.training_cases()), "case"), " to train on, ",
       run.validation_cases().size(), " to validate");
  if (fold != all_folds && run.validation_cases().empty())
    warn("fold ", fold,
         " holds no case out, so the model will have no score; choose another --fold");
  if (!run.state.history.empty()) note("resuming after step ", run.state.history.size());
}

TrainOutcome conclude(Run& run, const RunFolder& folder) {
  run.save_end();
  run.close();
  std::string report;
  if (const std::optional<Findings>& findings = run.findings()) {
    report = describe(findings->scores);
    if (!findings->keep_largest.empty()) {
      report += concat("that is with only the largest component of label ",
                       join(findings->keep_largest, ", "), "; with all, it is ",
                       fixed(findings->raw_score, 4), '\n');
    }
  }
  return {.report = concat(report, "model: ", folder.model().string(),
                           "\nreport: ", folder.report().string(), '\n')};
}

}  // namespace

TrainOutcome train(Cluster& cluster, Device& device, const TrainOptions& options) {
  const StoreIndex store = read_index(cluster, options.store);
  Run run(cluster, options, store, device.traits());
  if (run.was_finished()) {
    run.close();
    return {.report = concat(options.run.string(), " is already finished; its scores are in ",
                             RunFolder{options.run}.summary().string(), '\n')};
  }

  const Settings& settings = run.state.settings;
  const Sampler sampler(store, {run.training_cases(), settings.network.patch,
                                settings.recipe.augmentation, settings.seed, settings.batch_size});
  // Planned before the store is loaded, so that a step that cannot fit is refused at once, and
  // again after, with the memory that is really left.
  const auto planned_step = [&] {
    return cluster.together(
        [&] { return plan_step(cluster, device, options, run.state, sampler); });
  };
  const bool on_gpus = device.traits().is_gpu;
  LoadOptions loading = options.loading;
  if (on_gpus) loading.seconds_to_spare *= 10;  // a GPU soon repays that
  if (!run.is_trained()) {
    const StepSpec first_plan = planned_step();
    loading.reserved_bytes = feed_bytes(
        sampler, first_plan.micro_batch,
        loader_threads(cluster, options, sampler, first_plan.micro_batch, true, on_gpus));
    if (!on_gpus)
      loading.reserved_bytes +=
          static_cast<std::int64_t>(step_memory(first_plan, device, SIZE_MAX));
  }
  announce(run);
  warn_of_trained_cases(run, store);
  if (const int spare = cluster.size() - settings.batch_size; spare > 0 && !run.is_trained()) {
    warn("the run's batch leaves ", counted(spare, "rank"),
         " with no sample; to use them, give --batch-size ", cluster.size(), " --accept-changes");
  }
  const auto [source, is_streamed] = open_cases(cluster, store, loading);
  const std::optional<StepSpec> spec =
      run.is_trained() ? std::nullopt : std::optional(planned_step());

  run.begin();
  const Job job{
      cluster,
      device,
      options,
      store,
      *source,
      loader_threads(cluster, options, sampler, spec ? spec->micro_batch : 1, is_streamed, on_gpus),
      run};
  Stop stop = spec ? run_steps(job, sampler, *spec) : Stop::no;
  if (stop == Stop::no) {
    run.save_model();
    stop = validate_all(job);
  }
  if (stop == Stop::no) return conclude(run, {options.run});

  run.close();
  const std::string where = run.is_trained()
                                ? concat("with ", run.state.validation.done.size(), " of ",
                                         run.validation_cases().size(), " cases validated")
                                : concat("after step ", run.state.history.size());
  return {ExitStatus::paused, concat("paused ", Run::reason(stop), ' ', where,
                                     "; run the same command again to go on\n")};
}

}  // namespace voxtrain
