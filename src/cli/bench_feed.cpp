#include <numeric>

#include "compute_options.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/feed/feed.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain {
namespace {

struct FeedTrial {
  NetworkPlan network;
  DType precision = DType::f32;
  int loader_threads = 1;
  int samples = 0;
  bool augments = true;  ///< otherwise crops are only fetched, as the host does for a GPU
};

struct FeedTiming {
  double seconds = 0;
  Traffic traffic;
  std::int64_t crop_bytes = 0;
};

/// Collective. Times this rank's slot of the sampler's batches, from a cold start.
FeedTiming time_feed(Mesh& ranks, Device& device, const Sampler& sampler, const CaseSource& source,
                     const FeedTrial& trial) {
  Graph graph({trial.precision, device.traits().channel_multiple});
  const AugmentedBatch batch(graph, trial.network, 1, sampler.largest_crop());
  const ProgramId augment = graph.add_program(trial.augments ? batch.ops : Ops());
  Executable executable(device, graph);

  const Stopwatch watch;
  Feed feed(sampler, source, {.share = {ranks.rank(), 1}}, trial.loader_threads, device,
            batch.crops, executable);
  for (int sample = 0; sample < trial.samples; ++sample) {
    feed.upload_next();
    if (trial.augments) executable.program(augment).run();
    ranks.progress();
  }
  executable.read<SampleGeometry>(batch.crops.geometries);  // waits for the device
  return {watch.seconds(), source.traffic(), feed.crop_bytes()};
}

Outcome run_bench_feed(const Arguments& arguments, api::Session& session) {
  Cluster& cluster = session.cluster;
  const std::string recipe = arguments.choice("recipe", {"fast", "nnunet"}).value_or("nnunet");
  const auto patch = arguments.extent("patch-size");
  const auto mirror = arguments.axes("mirror-axes");
  const LoadOptions loading = load_options_from(arguments);
  const auto loader_threads = loader_threads_from(arguments);
  FeedTrial trial{.samples = arguments.count("samples").value_or(200),
                  .augments = !arguments.flag("fetch-only")};
  const bool as_json = arguments.flag("json");
  if (patch && voxels(*patch) > voxels({512, 512, 512}))
    arguments.reject("patch-size", "at most 512x512x512 voxels");

  const StoreIndex store = read_index(cluster, arguments.operands()[0]);
  const api::Compute compute = api::choose_compute(cluster, compute_from(arguments));
  trial.network = store.plan.network;
  trial.network.patch = patch.value_or(trial.network.patch);
  trial.precision = compute.precision;
  Recipe fitted = make_recipe(recipe, store.plan);
  fit_to_patch(fitted, trial.network.patch, store.plan.spacing);
  SamplerSpec spec{.cases = std::vector<std::size_t>(store.rows.size()),
                   .patch = trial.network.patch,
                   .augmentation = fitted.augmentation,
                   .batch = cluster.size()};
  std::iota(spec.cases.begin(), spec.cases.end(), 0);
  spec.augmentation.mirror = mirror.value_or(spec.augmentation.mirror);
  const Sampler sampler(store, spec);
  const auto [source, is_streamed] = open_cases(cluster, store, loading);
  // Where nothing else runs, the loaders have all the cores, as they do beside a GPU.
  trial.loader_threads = loader_threads.value_or(
      default_loader_threads(store, is_streamed, compute.device->traits().is_gpu || !trial.augments,
                             compute.threads + (trial.augments ? 0 : 1)));

  FeedTiming total;
  for (const FeedTiming& timing : cluster.gather_one(cluster.together([&, cases = source.get()] {
         return time_feed(cluster, *compute.device, sampler, *cases, trial);
       }))) {
    total = {std::max(total.seconds, timing.seconds),
             {total.traffic.requests + timing.traffic.requests,
              total.traffic.bytes + timing.traffic.bytes},
             total.crop_bytes + timing.crop_bytes};
  }
  const double samples = 1.0 * trial.samples * cluster.size();
  const double patch_bytes = static_cast<double>(store.case_bytes(0)) /
                             static_cast<double>(voxels(store.rows[0].geometry.extent)) *
                             static_cast<double>(voxels(spec.patch));
  const double read_per_used = static_cast<double>(total.traffic.bytes) / samples / patch_bytes;
  const std::int64_t peak = std::ranges::max(cluster.gather_one(peak_resident_memory()));
  if (!as_json) {
    return {concat(
        trial.augments ? "fetched and augmented " : "fetched ", fixed(samples / total.seconds, 1),
        " patches of ", show(spec.patch), " a second, with ", show_bytes(peak),
        " at most in a rank\n",
        is_streamed
            ? concat("read ", fixed(read_per_used, 2), " bytes for each byte of a patch, in ",
                     fixed(static_cast<double>(total.traffic.requests) / samples, 1),
                     " requests a patch\n")
            : "")};
  }
  return {json_text({{"samples_per_second", samples / total.seconds},
                     {"peak_rss_mib", peak / (1 << 20)},
                     {"load", is_streamed ? "streamed" : "resident"},
                     {"patch", spec.patch},
                     {"ranks", cluster.size()},
                     {"threads", compute.threads},
                     {"loader_threads", trial.loader_threads},
                     {"requests", total.traffic.requests},
                     {"bytes_read", total.traffic.bytes},
                     {"crop_bytes", total.crop_bytes},
                     {"bytes_read_per_byte_used", read_per_used}})};
}

}  // namespace

Command bench_feed_command() {
  const Options options{{"patch-size", "ZxYxX", "instead of the planned patch"},
                        {"recipe", "NAME", "whose augmentation to use (nnunet)"},
                        {"mirror-axes", "AXES", "instead of the recipe's"},
                        {"samples", "N", "for each rank (200)"},
                        {"fetch-only", "", "leave out augmentation, which a GPU does itself"},
                        json_option};
  return {"bench feed",
          "STORE",
          "Time fetching and augmenting patches",
          "voxtrain bench feed s3://scans/liver --patch-size 128 --fetch-only",
          options + load_options() + compute_options(),
          run_bench_feed};
}

}  // namespace voxtrain
