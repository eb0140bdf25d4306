#include <iomanip>

#include "compute_options.hpp"
#include "voxtrain/benchmark/collectives.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {
namespace {

Outcome run_bench_allreduce(const Arguments& arguments, api::Session& session) {
  Cluster& cluster = session.cluster;
  const std::int64_t largest = arguments.bytes("size").value_or(128 << 20);
  if (largest < 4 || largest > std::int64_t{4} << 30U)
    arguments.reject("size", "a size from 4 bytes to 4G");
  const int repeats = arguments.count("repeats").value_or(10);
  const bool as_json = arguments.flag("json");
  const api::Compute compute = api::choose_compute(cluster, compute_from(arguments));

  Json rows = Json::array();
  std::string table = "       size         ms   bus GB/s\n";
  for (const std::int64_t bytes : {largest / 4096, largest / 256, largest / 16, largest}) {
    if (bytes < 4) continue;
    const double seconds = std::ranges::max(cluster.gather_one(
        time_all_reduce(*compute.device, cluster, static_cast<int>(bytes / 4), repeats)));
    // What each rank must send and receive in the best algorithm, so comparable with a link's
    // speed.
    const double bus =
        static_cast<double>(bytes) * 2 * (cluster.size() - 1) / cluster.size() / seconds;
    rows.push_back({{"bytes", bytes}, {"seconds", seconds}, {"bus_bytes_per_second", bus}});
    table += concat(std::setw(11), show_bytes(bytes), std::setw(11), fixed(1e3 * seconds, 3),
                    std::setw(11), fixed(bus / 1e9, 2), '\n');
  }
  return {as_json ? json_text({{"device", compute.device->traits().description},
                               {"ranks", cluster.size()},
                               {"nodes", cluster.node_count()},
                               {"sizes", rows}})
                  : table};
}

}  // namespace

Command bench_allreduce_command() {
  const Options options{{"size", "SIZE", "the largest of four (128M)"},
                        {"repeats", "N", "of each (10)"},
                        json_option};
  return {"bench allreduce",
          "",
          "Time the sum of gradients over the ranks",
          "srun --mpi=pmix voxtrain bench allreduce",
          options + compute_options(),
          run_bench_allreduce};
}

}  // namespace voxtrain
