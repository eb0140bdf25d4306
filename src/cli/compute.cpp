#include "compute.hpp"

#include <algorithm>

#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"
#include "voxtrain/h5/file.hpp"
#include "voxtrain/image/scan.hpp"
#include "voxtrain/storage/storage.hpp"
#include "voxtrain/wire/records.hpp"

namespace voxtrain {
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
GpuSearch agree_on_gpus(const std::string& wanted, bool may_share, Cluster& cluster) {
  if (wanted == "cpu") return {.why_not = "--device cpu was given"};
  GpuSearch search = find_gpu(cluster.node_rank(), cluster.size() > 1);
  const std::vector<std::string> reasons = cluster.gather(std::vector{search.why_not});
  const auto without =
      std::ranges::find_if(reasons, [](const std::string& reason) { return !reason.empty(); });
  if (search.gpu && without == reasons.end()) {
    if (!may_share) check_one_gpu_each(cluster, *search.gpu);
    return search;
  }
  const std::string cause =
      concat(cluster.name_of(without - reasons.begin()), " has no usable GPU: ", *without);
  require<SharedError>(wanted != "cuda", "--device cuda: ", cause);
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

Path engine_cache(const Arguments& arguments) {
  if (const auto given = arguments.text("engine-cache")) return *given == "none" ? "" : *given;
  Path folder = environment("XDG_CACHE_HOME").value_or("");
  if (!folder.is_absolute()) folder = Path(environment("HOME").value_or("")) / ".cache";
  return folder.is_absolute() ? folder / "voxtrain/cudnn-engines.txt" : Path();
}

}  // namespace

Options compute_options() {
  return {{"device", "NAME", "auto, cpu or cuda"},
          {"precision", "NAME", "auto, bf16 or fp32; auto is bf16 where the hardware has it"},
          {"threads", "N", "for each rank (its share of the node's cores)"},
          {"deterministic", "", "on a GPU, use only engines that repeat bit for bit, untimed"},
          {"no-capture", "", "on a GPU, launch each kernel instead of replaying a CUDA graph"},
          {"engine-cache", "FILE",
           "that keeps cuDNN's fastest engines, or none (in ~/.cache/voxtrain)"},
          {"share-gpu", "", "let a node's ranks share a GPU; only for checking NCCL on one card"}};
}

Options network_options() {
  return {{"patch-size", "ZxYxX", "instead of the planned patch, such as 40x56x40 or 256x256"},
          {"channels", "LIST", "a width for each stage, such as 32,64,128,256"},
          {"model", "NAME",
           "unet, resunet or unet2d for masks; resnet for whole scans (unet, or resnet)"}};
}

std::optional<int> split_from(const Arguments& arguments) {
  const std::string text = lower_case(arguments.text("split").value_or("auto"));
  if (text == "auto") return std::nullopt;
  const std::int64_t parts = parse_integer(text).value_or(0);
  if (parts < 1 || parts > most_parts)
    arguments.reject("split", concat("auto, or from 1 to ", most_parts, " ranks"));
  return static_cast<int>(parts);
}

NetworkOverrides network_overrides(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const ArchitectureTraits& known : architectures) names.emplace_back(known.name);
  names.emplace_back("unet2d");
  const auto model = arguments.choice("model", names);
  const bool is_flat = model == "unet2d";
  return {arguments.extent("patch-size"), arguments.counts("channels"),
          is_flat ? Architecture::unet : architecture_named(model.value_or("")), is_flat};
}

Compute choose_compute(const Arguments& arguments, Cluster& cluster, Cluster* crew) {
  Mesh& peers = crew != nullptr ? *crew : cluster;
  const std::string wanted = arguments.choice("device", {"auto", "cpu", "cuda"}).value_or("auto");
  const std::string precision =
      arguments.choice("precision", {"auto", "bf16", "fp32"}).value_or("auto");
  const auto threads = arguments.count("threads");
  CudaOptions cuda{.deterministic = arguments.flag("deterministic"),
                   .capture = !arguments.flag("no-capture"),
                   .deadline_seconds = cluster.deadline(),
                   .engine_cache = engine_cache(arguments),
                   .shares_gpu = arguments.flag("share-gpu")};
  require<UsageError>(!cuda.shares_gpu || cluster.node_count() == 1,
                      "--share-gpu works within one node only; leave it out, or run on one node");

  const GpuSearch search = agree_on_gpus(wanted, cuda.shares_gpu, cluster);
  Compute compute{.cores = share_cores(cluster)};
  compute.threads = choose_threads(threads, compute.cores);
  warn_of_waste(cluster, compute, threads.has_value());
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
  compute.precision =
      precision == "bf16" || (precision == "auto" && all_fast) ? DType::bf16 : DType::f32;
  const std::string why = search.gpu ? "every rank has a GPU" : search.why_not;
  note("device: ", compute.device->traits().description, wanted == "auto" ? ", since " + why : "");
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

}  // namespace voxtrain
