// Choosing how to read a store, and checking all of one.
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/node_memory.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {
namespace {

/// Empty if nothing speaks against it.
std::string why_not_resident(const Cluster& cluster, const StoreIndex& index,
                             const LoadOptions& options, std::int64_t spare) {
  if (is_remote(index.folder)) return "it is in a bucket";
  if (options.caches.memory_bytes || !options.caches.folder.empty()) return "a cache was asked for";
  const std::int64_t bytes = index.total_bytes();
  if (bytes > spare / 2 || (cluster.node_size() > 1 && bytes > shareable_memory() / 2))
    return concat("its ", show_bytes(bytes), " would take over half of the memory");
  // What a core takes to decode, and HDF5 to find a case; then what a modest network carries.
  const double seconds =
      (static_cast<double>(bytes) / 400e6 + static_cast<double>(index.rows.size()) * 0.5e-3) /
          cluster.size() +
      (cluster.node_count() > 1 ? static_cast<double>(bytes) / 3e9 : 0);
  return seconds > options.seconds_to_spare ? "loading it would take about " + show_seconds(seconds)
                                            : "";
}

}  // namespace

PackedCase stored_case(const StoreIndex& index, const CaseSource& source, std::size_t row) {
  PackedCase packed{index.rows[row].geometry};
  const Extent& extent = packed.geometry.extent;
  packed.image.resize(voxels(extent) * index.plan.channels.size());
  const bool has_masks = index.mask_extent(row) != Extent();
  if (has_masks) {
    packed.mask = Volume<Label>::unfilled(extent);
    packed.original_mask = source.original_mask(row);
  }
  source.read({row, {.extent = extent}}, packed.image.data(),
              has_masks ? packed.mask.values.data() : nullptr);
  packed.foreground = source.foreground(row);
  return packed;
}

OpenedCases open_cases(Cluster& cluster, const StoreIndex& index, const LoadOptions& options) {
  const std::int64_t spare = std::max<std::int64_t>(
      cluster.node_memory() - options.reserved_bytes * cluster.node_size(), 0);
  std::string reason;
  if (options.loading == Loading::automatic) {
    for (const std::string& given :
         cluster.gather(std::vector{why_not_resident(cluster, index, options, spare)}))
      if (reason.empty()) reason = given;
  }
  if (options.loading != Loading::streamed && reason.empty()) {
    note("store: resident, ", show_bytes(index.total_bytes()), " a node");
    return {load_resident(cluster, index), false};
  }
  CacheOptions caches = options.caches;
  const std::int64_t bytes = caches.memory_bytes.emplace(
      options.caches.memory_bytes.value_or(spare / 4 / cluster.node_size()));
  note("store: streamed, through a cache of ", show_bytes(bytes), " a rank",
       reason.empty() ? "" : ", since ", reason);
  if (const std::int64_t mine = spare / cluster.node_size();
      std::min(bytes, index.total_bytes()) > mine)
    warn("--cache-size is over the ", show_bytes(mine), " of memory that a rank has to spare");
  return {cluster.together([&] { return stream_cases(index, caches); }), true};
}

void verify_store(Cluster& cluster, const StoreIndex& index) {
  const auto source = stream_cases(index);
  std::vector<std::string> faults;
  Progress progress("verifying", "cases");
  const auto [first, last] = cluster.share_of(std::ssize(index.rows));
  for (std::int64_t i = first; i < last; ++i) {
    const Extent& extent = index.rows[i].geometry.extent;
    try {
      std::vector<Half> image(voxels(extent) * index.plan.channels.size());
      Volume<Label> mask(index.mask_extent(i));
      source->read({static_cast<std::size_t>(i), {.extent = extent}}, image.data(),
                   mask.values.empty() ? nullptr : mask.values.data());
      if (!mask.values.empty()) mask = source->original_mask(i);
    } catch (const Error& error) {
      // A missing shard is one fault, however many cases it had.
      if (faults.empty() || faults.back() != error.what()) faults.emplace_back(error.what());
    }
    cluster.progress();
    progress.update((i + 1 - first) * cluster.size(), (last - first) * cluster.size());
  }
  faults = cluster.gather(faults);
  require<SharedError>(faults.empty(), index.folder.string(), ": has ",
                       counted(std::ssize(faults), "fault"), ":\n  ", join(faults, "\n  "));
}

}  // namespace voxtrain
