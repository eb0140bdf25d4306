#include "workload.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/feed/feed.hpp"
#include "voxtrain/store/coarse_view.hpp"

namespace voxtrain {
namespace {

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
                .all_reduce = cluster.size() > 1,
                .objective = settings.recipe.objective};
  const int samples = share_of_batch(settings.batch_size, cluster.rank(), cluster.size()).count;
  spec.stands_by = samples == 0;
  spec.micro_batch =
      fit_micro_batch(spec, std::max(samples, 1),
                      options.micro_batch.value_or(device.traits().largest_micro_batch), device);
  return spec;
}

/// The default is held to what an eighth of the rank's memory has room for.
int choose_loader_threads(const Cluster& cluster, const TrainOptions& options,
                          const Sampler& sampler, int samples, bool is_streamed, bool on_gpu) {
  if (options.loader_threads) return *options.loader_threads;
  const std::int64_t room = available_memory() / cluster.node_size() / 8;
  int threads = default_loader_threads(sampler.store(), is_streamed, on_gpu, options.cores);
  while (threads > 1 && feed_bytes(sampler, samples, threads) > room) --threads;
  return threads;
}

}  // namespace

Workload::Workload(Cluster& cluster, Device& device, const TrainOptions& options, const Run& run)
    : sampler(run.view, {run.training_cases, run.state.settings.network.patch,
                         run.state.settings.recipe.augmentation, run.state.settings.seed,
                         run.state.settings.batch_size}) {
  // Planned before the store is loaded, so that a step that cannot fit is refused at once, and
  // again after, with the memory that is really left.
  const auto planned_step = [&] {
    return cluster.together(
        [&] { return plan_step(cluster, device, options, run.state, sampler); });
  };
  const bool on_gpus = device.traits().is_gpu;
  LoadOptions loading = options.loading;
  if (on_gpus) loading.seconds_to_spare *= 10;  // a GPU soon repays that
  const std::int64_t coarse_bytes =
      run.state.settings.spacing
          ? std::min(run.view.total_bytes(), available_memory() / cluster.node_size() / 8)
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
  if (const int spare = cluster.size() - run.state.settings.batch_size;
      spare > 0 && !run.is_trained()) {
    warn("the run's batch leaves ", counted(spare, "rank"),
         " with no sample; to use them, give --batch-size ", cluster.size(), " --accept-changes");
  }
  OpenedCases opened = open_cases(cluster, run.store, loading);
  source = std::move(opened.source);
  if (run.state.settings.spacing) coarse = coarse_cases(run.store, *source, run.view, coarse_bytes);
  if (!run.is_trained()) step = planned_step();
  loader_threads = choose_loader_threads(cluster, options, sampler, step.micro_batch,
                                         opened.is_streamed, on_gpus);
}

}  // namespace voxtrain
