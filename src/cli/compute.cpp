#include "compute.hpp"

#include <algorithm>

#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/h5/file.hpp"

namespace voxtrain {
namespace {

void warn_of_waste(Cluster& cluster, const Compute& compute, bool threads_were_chosen) {
  struct Use {
    int idle;
    int threads;
    int cores;
  };
  const auto uses =
      cluster.gather_one(Use{compute.cores.idle_on_node, compute.threads, compute.cores.threads});
  const auto rank_of = [&](auto found) { return static_cast<int>(found - uses.begin()); };
  if (const auto idle = std::ranges::max_element(uses, {}, &Use::idle);
      idle->idle > 0 && !threads_were_chosen) {
    warn("the launcher's binding leaves ", counted(idle->idle, "core"), " idle on ",
         cluster.host_of(rank_of(idle)),
         "; use `mpirun --bind-to none`, or `srun --cpus-per-task`");
  }
  if (const auto over =
          std::ranges::find_if(uses, [](const Use& use) { return use.threads > use.cores; });
      over != uses.end()) {
    warn("rank ", rank_of(over), " has ", counted(over->cores, "core"), " for its ", over->threads,
         " threads, which may slow it; lower --threads, or widen its binding");
  }
}

int choose_threads(const std::optional<int>& chosen, const CoreShare& cores) {
  if (chosen) return *chosen;
  // OMP_NUM_THREADS is often set for a whole node, so it may lower the share but not raise it.
  return static_cast<int>(std::clamp<std::int64_t>(
      environment_integer("OMP_NUM_THREADS").value_or(cores.threads), 1, cores.threads));
}

}  // namespace

Options compute_options() {
  return {{"device", "NAME", "auto, cpu or cuda"},
          {"precision", "NAME", "auto, bf16 or fp32; auto is bf16 where the hardware has it"},
          {"threads", "N", "for each rank (its share of the node's cores)"}};
}

Options network_options() {
  return {{"patch-size", "ZxYxX", "instead of the planned patch, such as 40x56x40"},
          {"channels", "LIST", "a width for each stage, such as 32,64,128,256"},
          {"model", "NAME", "unet"}};
}

NetworkOverrides network_overrides(const Arguments& arguments) {
  static_cast<void>(arguments.choice("model", {"unet"}));
  return {arguments.extent("patch-size"), arguments.counts("channels")};
}

Compute choose_compute(const Arguments& arguments, Cluster& cluster) {
  const std::string device = arguments.choice("device", {"auto", "cpu", "cuda"}).value_or("auto");
  const std::string precision =
      arguments.choice("precision", {"auto", "bf16", "fp32"}).value_or("auto");
  const auto threads = arguments.count("threads");
  require<SharedError>(device != "cuda",
                       "--device cuda: this voxtrain was built without CUDA; use --device cpu");

  Compute compute{.cores = share_cores(cluster)};
  compute.threads = choose_threads(threads, compute.cores);
  compute.device = make_cpu_device({compute.threads, cluster.node_size()}, cluster);
  const auto fast_bf16 = cluster.gather_one(static_cast<int>(compute.device->traits().fast_bf16));
  const bool all_fast = std::ranges::count(fast_bf16, 0) == 0;
  compute.precision =
      precision == "bf16" || (precision == "auto" && all_fast) ? DType::bf16 : DType::f32;

  note("device: ", compute.device->traits().description, ", ", compute.precision_name(),
       compute.precision == DType::bf16 && !all_fast ? " (stored as bf16, multiplied as fp32)" : "",
       ", ", counted(cluster.size(), "rank"), " on ", counted(cluster.node_count(), "node"));
  warn_of_waste(cluster, compute, threads.has_value());
  return compute;
}

std::map<std::string, std::string> versions() {
  return {{"voxtrain", VOXTRAIN_VERSION},
          {"mpi", mpi_version()},
          {"hdf5", h5::library_version()},
          {"onednn", onednn_version()}};
}

}  // namespace voxtrain
