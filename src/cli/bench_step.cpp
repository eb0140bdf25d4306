// The cost of a step: measured by `bench step`, and modelled by `bench floor`.
#include <iomanip>

#include "compute_options.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/benchmark/step.hpp"
#include "voxtrain/feed/feed.hpp"
#include "voxtrain/model/network_file.hpp"
#include "voxtrain/net/splitting.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/train/default_recipes.hpp"
#include "voxtrain/train/sharing.hpp"

namespace voxtrain {
namespace {

Options step_options() {
  return Options{{"batch-size", "N", "over all ranks (2)"},
                 {"recipe", "NAME", "whose optimiser to use (nnunet)"},
                 {"input-channels", "N", "(1)"},
                 {"classes", "N", "with the background (3)"},
                 split_option,
                 json_option} +
         network_options();
}

StepSpec step_spec(const Arguments& arguments, int ranks) {
  const DataShape data{
      .median_extent = {40, 56, 40},
      .channels =
          static_cast<int>(arguments.integer("input-channels", 1, max_channels).value_or(1)),
      .classes = static_cast<int>(arguments.integer("classes", 2, max_classes).value_or(3))};
  NetworkOverrides overrides = network_overrides(arguments);
  if (const Path file = network_file_from(arguments); !file.empty())
    overrides.given = read_network(file).network;
  const NetworkPlan network = with_overrides(
      overrides.architecture == Architecture::resnet ? plan_classifier(data) : plan_network(data),
      data.spacing, overrides);
  const std::string recipe = arguments.choice("recipe", {"fast", "nnunet"}).value_or("nnunet");
  return {.network = network,
          .optimiser = make_recipe(recipe, {.network = network}).optimiser,
          .global_batch = arguments.count("batch-size")
                              .value_or(std::max(2, ranks / split_from(arguments).value_or(1))),
          .ranks = ranks > 1 ? std::optional(ranks) : std::nullopt};
}

Json operations_of(const StepTiming& timing) {
  Json operations = Json::array();
  for (const OpCost& cost : timing.costs)
    operations.push_back({{"name", cost.name},
                          {"count", cost.count},
                          {"seconds", cost.seconds},
                          {"bytes", cost.bytes},
                          {"flops", cost.flops}});
  return operations;
}

Outcome run_bench_step(const Arguments& arguments, api::Session& session) {
  Cluster& cluster = session.cluster;
  StepSpec spec = cluster.together([&] { return step_spec(arguments, cluster.size()); });
  const auto split = split_from(arguments);
  const int steps = arguments.count("steps").value_or(5);
  const auto micro_batch = arguments.count("micro-batch");
  const bool as_json = arguments.flag("json");

  const api::Compute compute = api::choose_compute(cluster, compute_from(arguments));
  Device& device = *compute.device;
  spec.precision = compute.precision;
  divide_ranks(cluster, device, [&] {
    return choose_parts(spec.network, cluster.size(), split, spec.global_batch,
                        [&](const Split& tried) {
                          spec.split = tried;
                          return step_fits(spec, device);
                        });
  });
  spec.split = split_of(spec.network, cluster.parts(), cluster.part());
  if (cluster.parts() > 1)
    note("split: ", show(spec.split, spec.network.patch, cluster.replicas()));
  cluster.together([&] { require_a_sample_each(cluster, spec.global_batch); });
  spec.micro_batch = agree_on_micro_batch(cluster, device, spec, micro_batch);
  const int samples =
      share_of_batch(spec.global_batch, cluster.replica(), cluster.replicas()).count;
  const StepTiming timing = time_step(device, spec, samples, steps);
  const double rate = spec.global_batch / std::ranges::max(cluster.gather_one(timing.seconds));
  const std::int64_t peak = std::ranges::max(cluster.gather_one(peak_resident_memory()));

  if (!as_json) {
    return {concat(profile_table(timing), show(spec.network), ", batch ", spec.global_batch, ": ",
                   fixed(rate, 2), " samples/s, ", show_bytes(peak), " at most in a rank\n")};
  }
  return {
      json_text({{"samples_per_second", rate},
                 {"peak_rss_mib", peak / (1 << 20)},
                 {"planned_mib", std::ranges::max(cluster.gather_one(timing.planned_bytes)) >> 20U},
                 {"device", device.traits().description},
                 {"precision", compute.precision_name()},
                 {"ranks", cluster.size()},
                 {"split", cluster.parts()},
                 {"threads", compute.threads},
                 {"batch_size", spec.global_batch},
                 {"network", json_of(spec.network)},
                 {"operations", operations_of(timing)}})};
}

Outcome run_bench_floor(const Arguments& arguments, api::Session& session) {
  StepSpec spec = session.cluster.together([&] { return step_spec(arguments, 1); });
  spec.precision = DType::bf16;
  if (const auto parts = split_from(arguments)) {
    choose_parts(spec.network, *parts, parts, 1, {});
    spec.split =
        split_of(spec.network, *parts, *parts / 2);  // which has both neighbours, if any does
  }
  spec.micro_batch = spec.global_batch;
  const StepTiming floor =
      gpu_floor(spec, {.bytes_per_second = 1e9 * arguments.positive("bandwidth").value_or(3350),
                       .flops = 1e12 * arguments.positive("tflops").value_or(989)});
  spec.ranks = arguments.count("ranks");
  const double sent = sent_bytes(spec);
  if (arguments.flag("json")) {
    return {json_text({{"seconds", floor.seconds},
                       {"batch_size", spec.global_batch},
                       {"split", spec.split.parts},
                       {"sent_bytes", sent},
                       {"network", json_of(spec.network)},
                       {"operations", operations_of(floor)}})};
  }
  std::string table = "       ms       GB    GFLOP  operation\n";
  for (const OpCost& cost : floor.costs) {
    table += concat(std::setw(9), fixed(1e3 * cost.seconds, 2), std::setw(9),
                    fixed(cost.bytes / 1e9, 2), std::setw(9),
                    cost.flops > 0 ? fixed(cost.flops / 1e9, 0) : "", "  ", cost.name, '\n');
  }
  if (spec.ranks)
    table += concat("each of ", counted(*spec.ranks, "rank"), " also sends ", fixed(sent / 1e6, 1),
                    " MB of gradients and weights\n");
  return {concat(table, show(spec.network), ", batch ", spec.global_batch, ", bf16: at least ",
                 fixed(1e3 * floor.seconds, 2), " ms a step. This is a model; nothing ran.\n")};
}

}  // namespace

Command bench_step_command() {
  const Options options{
      {"micro-batch", "N", "the most samples that a rank holds at once (what fits)"},
      {"steps", "N", "to take the median of (5)"}};
  return {"bench step",
          "",
          "Time forward, loss, backward and update on random batches",
          "voxtrain bench step --patch-size 128 --batch-size 2",
          options + step_options() + compute_options(),
          run_bench_step};
}

Command bench_floor_command() {
  const Options options{{"bandwidth", "GB/S", "of the GPU's memory (3350, an H100 SXM's)"},
                        {"tflops", "N", "of its tensor cores in dense bf16 (989, likewise)"},
                        {"ranks", "N", "also count the bytes that each of so many sends"}};
  return {"bench floor",
          "",
          "Work out the least time that a step could take on a GPU",
          "voxtrain bench floor --patch-size 128 --bandwidth 2039 --tflops 312",
          options + step_options(),
          run_bench_floor};
}

}  // namespace voxtrain
