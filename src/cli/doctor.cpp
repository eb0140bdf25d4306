#include <numeric>

#include "compute_options.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/benchmark/collectives.hpp"
#include "voxtrain/cluster/team.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {
namespace {

std::string describe_rank(const Json& rank) {
  return concat("rank ", rank.at("rank").get<int>(), " on ", rank.at("host").get<std::string>(),
                ": bound to cores ", rank.at("cores").get<std::string>(), ", ",
                show_bytes(rank.at("free_memory").get<double>()),
                " free\n  device: ", rank.at("device").get<std::string>(), ' ',
                rank.at("gpu_address").get<std::string>(), "\n  transports: ",
                rank.at("transports").empty()
                    ? "not reported"
                    : join(rank.at("transports").get<std::vector<std::string>>(), ", "),
                '\n');
}

Outcome run_doctor(const Arguments& arguments, api::Session& session) {
  Cluster& cluster = session.cluster;
  const bool as_json = arguments.flag("json");
  const int parts = split_from(arguments).value_or(1);
  const api::Compute compute = api::choose_compute(cluster, compute_from(arguments));
  constexpr int floats = 1 << 20;
  const double seconds =
      std::ranges::max(cluster.gather_one(time_all_reduce(*compute.device, cluster, floats, 3)));

  divide_ranks(cluster, *compute.device, [&] {
    require<UsageError>(cluster.size() % parts == 0, "--split ", parts, ": does not divide ",
                        counted(cluster.size(), "rank"), "; give --split ",
                        std::gcd(parts, cluster.size()));
    return parts;
  });
  const double halo_seconds = parts > 1 ? std::ranges::max(cluster.gather_one(time_exchange(
                                              *compute.device, cluster, floats / 4, 10)))
                                        : 0;

  std::vector<std::string> transports = mpi_transports();
  if (compute.device->traits().is_gpu && cluster.size() > 1)
    transports.emplace_back("NCCL for gradients (NCCL_DEBUG=INFO lists its links)");
  const Json mine{{"rank", cluster.rank()},
                  {"replica", cluster.replica()},
                  {"part", cluster.part()},
                  {"host", host_name()},
                  {"cores", show_cores(compute.cores.bound_to)},
                  {"threads", compute.threads},
                  {"free_memory", available_memory()},
                  {"device", compute.device->traits().description},
                  {"gpu_address", compute.gpu_address},
                  {"visible_gpus", compute.visible_gpus},
                  {"transports", transports},
                  {"versions", api::versions()}};
  Json ranks = Json::array();
  std::string text;
  for (const std::string& rank : cluster.gather(std::vector{json_text(mine)})) {
    ranks.push_back(Json::parse(rank));
    text += describe_rank(ranks.back());
    if (parts > 1)
      text += concat("  part ", ranks.back().at("part").get<int>(), " of replica ",
                     ranks.back().at("replica").get<int>(), '\n');
    if (ranks.back().at("versions") != mine.at("versions"))
      text += concat("  its libraries differ from rank 0's: ", ranks.back().at("versions").dump(),
                     '\n');
  }
  for (const auto& [name, version] : api::versions()) text += concat(name, ' ', version, '\n');
  text += concat("all-reduce of ", show_bytes(4.0 * floats), ": correct, in ",
                 fixed(1e3 * seconds, 2), " ms\n");
  if (parts > 1)
    text += concat("halo of ", show_bytes(floats), ": correct, in ", fixed(1e3 * halo_seconds, 2),
                   " ms", cluster.has_parts_across_nodes() ? ", between nodes" : "", '\n');
  return {as_json ? json_text({{"ranks", ranks},
                               {"precision", compute.precision_name()},
                               {"all_reduce_seconds", seconds},
                               {"halo_seconds", parts > 1 ? Json(halo_seconds) : Json()}})
                  : text};
}

}  // namespace

Command doctor_command() {
  return {"doctor",
          "",
          "Show what each rank sees, and check an all-reduce",
          "srun --mpi=pmix voxtrain doctor",
          compute_options() +
              Options{{"split", "N", "also check halos among this many parts of a sample"},
                      json_option},
          run_doctor};
}

}  // namespace voxtrain
