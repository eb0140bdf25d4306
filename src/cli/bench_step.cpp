#include "compute_options.hpp"
#include "step_options.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/feed/feed.hpp"
#include "voxtrain/net/splitting.hpp"
#include "voxtrain/train/sharing.hpp"

namespace voxtrain {
namespace {

Outcome measure(const Arguments& arguments, api::Session& session) {
  Cluster& cluster = session.cluster;
  StepSpec spec = step_spec(arguments, cluster.size());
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
          measure};
}

}  // namespace voxtrain
