#include "compute.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/feed/feed.hpp"
#include "voxtrain/net/step_benchmark.hpp"
#include "voxtrain/store/json.hpp"
#include "voxtrain/train/recipe.hpp"

namespace voxtrain {
namespace {

Outcome run(const Arguments& arguments, Cluster& cluster) {
  const DataShape data{
      .median_extent = {40, 56, 40},
      .channels =
          static_cast<int>(arguments.integer("input-channels", 1, max_channels).value_or(1)),
      .classes = static_cast<int>(arguments.integer("classes", 2, max_classes).value_or(3))};
  const NetworkOverrides overrides = network_overrides(arguments);
  StepSpec spec{
      .network =
          with_overrides(overrides.architecture == Architecture::resnet ? plan_classifier(data)
                                                                        : plan_network(data),
                         data.spacing, overrides),
      .optimiser =
          make_recipe(arguments.choice("recipe", {"fast", "nnunet"}).value_or("nnunet"), {})
              .optimiser,
      .global_batch = arguments.count("batch-size").value_or(std::max(2, cluster.size())),
      .all_reduce = cluster.size() > 1};
  require<UsageError>(cluster.size() <= spec.global_batch, "there are ", cluster.size(),
                      " ranks, but the batch has only ", counted(spec.global_batch, "sample"),
                      "; run on fewer ranks, or raise --batch-size");
  const int steps = arguments.count("steps").value_or(5);
  const auto micro_batch = arguments.count("micro-batch");
  const bool as_json = arguments.flag("json");

  const Compute compute = choose_compute(arguments, cluster);
  Device& device = *compute.device;
  const int samples = share_of_batch(spec.global_batch, cluster.rank(), cluster.size()).count;
  spec.precision = compute.precision;
  spec.micro_batch = cluster.together([&] {
    return fit_micro_batch(spec, samples, micro_batch.value_or(device.traits().largest_micro_batch),
                           device);
  });
  const StepTiming timing = time_step(device, spec, samples, steps);
  const double rate = spec.global_batch / std::ranges::max(cluster.gather_one(timing.seconds));
  const std::int64_t peak = std::ranges::max(cluster.gather_one(peak_resident_memory()));

  if (!as_json) {
    return {concat(profile_table(timing), show(spec.network), ", batch ", spec.global_batch, ": ",
                   fixed(rate, 2), " samples/s, ", show_bytes(peak), " at most in a rank\n")};
  }
  Json operations = Json::array();
  for (const OpCost& cost : timing.costs)
    operations.push_back({{"name", cost.name},
                          {"seconds", cost.seconds},
                          {"bytes", cost.bytes},
                          {"flops", cost.flops}});
  return {json_text({{"samples_per_second", rate},
                     {"peak_rss_mib", peak / (1 << 20)},
                     {"planned_mib", timing.planned_bytes >> 20U},
                     {"device", device.traits().description},
                     {"precision", compute.precision_name()},
                     {"ranks", cluster.size()},
                     {"threads", compute.threads},
                     {"batch_size", spec.global_batch},
                     {"network", json_of(spec.network)},
                     {"operations", operations}})};
}

}  // namespace

Command bench_step_command() {
  const Options options{
      {"batch-size", "N", "over all ranks (2)"},
      {"micro-batch", "N", "the most samples that a rank holds at once (what fits)"},
      {"steps", "N", "to take the median of (5)"},
      {"recipe", "NAME", "whose optimiser to use (nnunet)"},
      {"input-channels", "N", "(1)"},
      {"classes", "N", "with the background (3)"},
      json_option};
  return {"bench step",
          "",
          "Time forward, loss, backward and update on random batches",
          "voxtrain bench step --patch-size 128 --batch-size 2",
          options + network_options() + compute_options(),
          run};
}

}  // namespace voxtrain
