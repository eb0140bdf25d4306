#include "workload.hpp"
#include "emphasis.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/feed/feed.hpp"
#include "voxtrain/net/splitting.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/train/sharing.hpp"

namespace voxtrain {
namespace {

Split with_margin(Split split, const Run& run) {
  split.margin = reach_of_changes(run.state.settings.recipe.augmentation);
  return split;
}

/// The one that needs the largest crops, whatever the run's checkups decide.
Sampler widest_sampler(const Run& run, const Split& split) {
  SamplerSpec spec = sampling_of(run, split);
  spec.cases = run.training_cases;
  spec.augmentation = Course{.overfits = true}.applied_to(run.state.settings.recipe).augmentation;
  return {run.view(), spec};
}

StepSpec step_for(const Cluster& cluster, const Invocation& options, const Settings& settings,
                  const Sampler& sampler, const Split& split) {
  return {.network = settings.network,
          .optimiser = settings.recipe.optimiser,
          .precision = options.precision,
          .global_batch = settings.batch_size,
          .largest_crop = sampler.largest_crop(),
          .ranks = cluster.size() > 1 ? std::optional(cluster.size()) : std::nullopt,
          .objective = settings.recipe.objective,
          .split = split,
          .can_probe = !settings.recipe.freedom.is_empty(),
          .frozen = settings.frozen,
          .weighs_outputs = !settings.label_weights.empty(),
          .has_undrawn_labels = sampler.store().has_undrawn_labels()};
}

/// Collective. Says what it chose.
Split share_samples(Cluster& cluster, Device& device, const Invocation& options, const Run& run) {
  if (run.is_trained()) return {};
  const Settings& settings = run.state.settings;
  const auto parts_for = [&](const std::function<bool(const Split&)>& fits) {
    return choose_parts(settings.network, cluster.size(), options.split, settings.batch_size, fits);
  };
  divide_ranks(cluster, device, [&] {
    return parts_for([&](const Split& bare) {
      const Split split = with_margin(bare, run);
      return step_fits(step_for(cluster, options, settings, widest_sampler(run, split), split),
                       device);
    });
  });
  const Split split = with_margin(split_of(settings.network, cluster.parts(), cluster.part()), run);
  if (split.parts == 1) return split;
  const bool is_for_memory = split.parts > parts_for([](const Split& /*any*/) { return true; });
  note("split: ", show(split, settings.network.patch, cluster.replicas()),
       options.split   ? ""
       : is_for_memory ? ", since a sample does not fit in fewer"
                       : concat(", since the ranks outnumber the batch of ", settings.batch_size));
  if (cluster.has_parts_across_nodes())
    note(
        "a sample's parts lie on several nodes; a --split that divides a node's ranks would wait "
        "less");
  return split;
}

/// Collective. This rank's step, with as many samples at a time as suit its replica's devices.
StepSpec plan_step(Cluster& cluster, Device& device, const Invocation& options,
                   const Checkpoint& state, const Sampler& sampler, const Split& split) {
  const int batch = state.settings.batch_size;
  StepSpec spec = step_for(cluster, options, state.settings, sampler, split);
  // A run under way keeps its batch, so there spare ranks stand by instead.
  if (state.history.empty()) cluster.together([&] { require_a_sample_each(cluster, batch); });
  spec.stands_by = share_of_batch(batch, cluster.replica(), cluster.replicas()).count == 0;
  spec.micro_batch = agree_on_micro_batch(cluster, device, spec, options.micro_batch);
  return spec;
}

/// The default is held to what an eighth of the rank's memory has room for.
int choose_loader_threads(const Cluster& cluster, const Invocation& options, const Sampler& sampler,
                          int samples, bool is_streamed, bool on_gpu) {
  if (options.loader_threads) return *options.loader_threads;
  const std::int64_t room = cluster.node_memory() / cluster.node_size() / 8;
  int threads = default_loader_threads(sampler.store(), is_streamed, on_gpu, options.cores);
  while (threads > 1 && feed_bytes(sampler, samples, threads) > room) --threads;
  return threads;
}

}  // namespace

SamplerSpec sampling_of(const Run& run, const Split& split) {
  const Settings& settings = run.state.settings;
  const Extent& patch = settings.network.patch;
  return {.cases = run.drawn_cases(),
          .patch = patch,
          .augmentation = run.recipe().augmentation,
          .seed = settings.seed,
          .batch = settings.batch_size,
          .part = split.box_of(patch, split.margin),
          .label_weights = output_weights(settings, run.store.plan)};
}

Workload::Workload(Cluster& cluster, Device& device, const Invocation& options, const Run& run)
    : split(share_samples(cluster, device, options, run)) {
  const Sampler sampler = widest_sampler(run, split);
  // Planned before the store is loaded, so that a step that cannot fit is refused at once, and
  // again after, with the memory that is really left.
  const auto planned_step = [&] {
    return plan_step(cluster, device, options, run.state, sampler, split);
  };
  const bool on_gpus = device.traits().is_gpu;
  LoadOptions loading = options.loading;
  if (on_gpus) loading.seconds_to_spare *= 10;  // a GPU soon repays that
  const std::int64_t coarse_bytes =
      run.state.settings.spacing
          ? std::min(run.view().total_bytes(), cluster.node_memory() / cluster.node_size() / 8)
          : 0;
  if (!run.is_trained()) {
    const StepSpec first_plan = planned_step();
    loading.reserved_bytes =
        coarse_bytes + feed_bytes(sampler, first_plan.micro_batch,
                                  choose_loader_threads(cluster, options, sampler,
                                                        first_plan.micro_batch, true, on_gpus));
    if (!on_gpus)
      loading.reserved_bytes +=
          static_cast<std::int64_t>(step_memory(first_plan, device, SIZE_MAX));
  }
  if (const int spare = (cluster.replicas() - run.state.settings.batch_size) * split.parts;
      spare > 0 && !run.is_trained()) {
    warn("the run's batch leaves ", counted(spare, "rank"),
         " with no sample; to use them, give --batch-size ", cluster.replicas(),
         " --accept-changes");
  }
  OpenedCases opened = open_cases(cluster, run.store, loading);
  source =
      with_windows(std::move(opened.source), run.store.plan.channels, run.state.settings.channels);
  if (run.state.settings.spacing)
    coarse = coarse_cases(run.store, *source, run.view(), coarse_bytes);
  if (!run.is_trained()) step = planned_step();
  loader_threads = choose_loader_threads(cluster, options, sampler, step.micro_batch,
                                         opened.is_streamed, on_gpus);
}

}  // namespace voxtrain
