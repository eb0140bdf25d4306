#include "voxtrain/api/compute.hpp"

#include <algorithm>

#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"
#include "voxtrain/h5/file.hpp"
#include "voxtrain/image/scan.hpp"
#include "voxtrain/storage/storage.hpp"
#include "voxtrain/wire/records.hpp"

namespace voxtrain::api {
namespace {

void check_one_gpu_each(Cluster& cluster, const Gpu& gpu) {
  std::map<decltype(gpu.uuid), std::size_t> owners;
  for (const auto& uuid : cluster.gather_one(gpu.uuid)) {
    const std::size_t rank = owners.size();
    const auto [owner, is_free] = owners.emplace(uuid, rank);
    require<SharedError>(is_free, cluster.name_of(rank), " would share a GPU with rank ",
                         owner->second, "; start one rank for each GPU, or give --device cpu");
  }
  if (gpu.visible == 1 && cluster.node_size() > 1) {
    warn(
        "each rank sees only its own GPU, which can stop NCCL from using NVLink; ask Slurm for "
        "--gpus-per-node instead of --gpus-per-task");
  }
}

/// Collective. Either every rank has a GPU of its own, or none uses one.
GpuSearch agree_on_gpus(const ComputeOptions& options, Cluster& cluster) {
  if (options.device == DeviceKind::cpu) return {.why_not = "--device cpu was given"};
  GpuSearch search = find_gpu(cluster.node_rank(), cluster.size() > 1);
  const std::vector<std::string> reasons = cluster.gather(std::vector{search.why_not});
  const auto without =
      std::ranges::find_if(reasons, [](const std::string& reason) { return !reason.empty(); });
  if (search.gpu && without == reasons.end()) {
    if (!options.shares_gpu) check_one_gpu_each(cluster, *search.gpu);
    return search;
  }
  const std::string cause =
      concat(cluster.name_of(without - reasons.begin()), " has no usable GPU: ", *without);
  require<SharedError>(!options.device, "--device cuda: ", cause);
  require<SharedError>(std::ranges::count(reasons, "") == 0, "other ranks have GPUs, but ", cause,
                       "; give every rank a GPU, or give --device cpu");
  if (search.has_driver) warn("not using a GPU: ", search.why_not);
  return search;
}

void warn_of_waste(Cluster& cluster, const Compute& compute, bool threads_were_chosen) {
  struct Use {
    int idle;
    int threads;
    int cores;
  };
  const auto uses =
      cluster.gather_one(Use{compute.cores.idle_on_node, compute.threads, compute.cores.threads});
  if (const auto idle = std::ranges::max_element(uses, {}, &Use::idle);
      idle->idle > 0 && !threads_were_chosen) {
    warn("the launcher's binding leaves ", counted(idle->idle, "core"), " idle on ",
         cluster.host_of(static_cast<int>(idle - uses.begin())),
         "; use `mpirun --bind-to none`, or `srun --cpus-per-task`");
  }
  if (const auto over =
          std::ranges::find_if(uses, [](const Use& use) { return use.threads > use.cores; });
      over != uses.end()) {
    warn(cluster.name_of(over - uses.begin()), " has ", counted(over->cores, "core"), " for its ",
         over->threads, " threads, which may slow it; lower --threads, or widen its binding");
  }
}

int choose_threads(const std::optional<int>& chosen, const CoreShare& cores) {
  if (chosen) return *chosen;
  // OMP_NUM_THREADS is often set for a whole node, so it may lower the share but not raise it.
  return static_cast<int>(std::clamp<std::int64_t>(
      environment_integer("OMP_NUM_THREADS").value_or(cores.threads), 1, cores.threads));
}

Path usual_engine_cache() {
  Path folder = environment("XDG_CACHE_HOME").value_or("");
  if (!folder.is_absolute()) folder = Path(environment("HOME").value_or("")) / ".cache";
  return folder.is_absolute() ? folder / "voxtrain/cudnn-engines.txt" : Path();
}

}  // namespace

Compute choose_compute(Cluster& cluster, const ComputeOptions& options, Cluster* crew) {
  Mesh& peers = crew != nullptr ? *crew : cluster;
  CudaOptions cuda{.deterministic = options.is_deterministic,
                   .capture = options.captures,
                   .deadline_seconds = cluster.deadline(),
                   .engine_cache = options.engine_cache.value_or(usual_engine_cache()),
                   .shares_gpu = options.shares_gpu};
  require<UsageError>(!cuda.shares_gpu || cluster.node_count() == 1,
                      "--share-gpu works within one node only; leave it out, or run on one node");

  const GpuSearch search = agree_on_gpus(options, cluster);
  Compute compute{.cores = share_cores(cluster)};
  compute.threads = choose_threads(options.threads, compute.cores);
  warn_of_waste(cluster, compute, options.threads.has_value());
  if (search.gpu) {
    // Before any thread starts or memory is pinned, since both inherit it.
    compute.cores.bound_to = bind_near(search.gpu->pci_address);
    compute.gpu_address = search.gpu->pci_address;
    compute.visible_gpus = search.gpu->visible;
    cuda.ordinal = search.gpu->ordinal;
    compute.device = make_cuda_device(cuda, peers);
  } else {
    compute.device = make_cpu_device({compute.threads, cluster.node_size()}, peers);
  }

  const bool all_fast =
      std::ranges::count(cluster.gather_one(static_cast<int>(compute.device->traits().fast_bf16)),
                         0) == 0;
  compute.precision = options.precision.value_or(all_fast ? DType::bf16 : DType::f32);
  const std::string why = search.gpu ? "every rank has a GPU" : search.why_not;
  note("device: ", compute.device->traits().description, options.device ? "" : ", since " + why);
  note("precision: ", compute.precision_name(),
       compute.precision == DType::bf16 && !all_fast ? " (stored as bf16, multiplied as fp32)" : "",
       "; ", counted(cluster.size(), "rank"), " on ", counted(cluster.node_count(), "node"));
  return compute;
}

std::map<std::string, std::string> versions() {
  std::map<std::string, std::string> known = cuda_versions();
  known.insert({{"voxtrain", VOXTRAIN_VERSION},
                {"mpi", mpi_version()},
                {"hdf5", h5::library_version()},
                {"itk", itk_version()},
                {"protobuf", protobuf_version()},
                {"onednn", onednn_version()}});
  if (!aws_sdk_version().empty()) known["aws_sdk"] = aws_sdk_version();
  return known;
}

}  // namespace voxtrain::api
