#include "voxtrain/train/sharing.hpp"

#include <algorithm>

#include "voxtrain/feed/feed.hpp"

namespace voxtrain {

namespace {

/// One small 2-D sample is too little work for any device.
int usual_micro_batch(const Extent& patch, const DeviceTraits& device) {
  constexpr std::int64_t enough_pixels = std::int64_t{256} * 256;
  return std::max(device.largest_micro_batch,
                  static_cast<int>(is_flat(patch) ? enough_pixels / voxels(patch) : 1));
}

}  // namespace

void require_a_sample_each(Mesh& ranks, int batch) {
  require<UsageError>(ranks.replicas() <= batch, "there are ", ranks.size(), " ranks",
                      ranks.parts() > 1 ? concat(" in ", ranks.replicas(), " replicas") : "",
                      ", but the batch has only ", counted(batch, "sample"),
                      "; run on fewer ranks, or give --batch-size ", ranks.replicas());
}

int agree_on_micro_batch(Cluster& cluster, Device& device, const StepSpec& spec,
                         std::optional<int> chosen) {
  const int samples =
      share_of_batch(spec.global_batch, cluster.replica(), cluster.replicas()).count;
  const int most = chosen.value_or(usual_micro_batch(spec.network.patch, device.traits()));
  const int own =
      cluster.together([&] { return fit_micro_batch(spec, std::max(samples, 1), most, device); });
  return Team(cluster).agree(own);
}

void check_replicas(Cluster& cluster, std::uint32_t checksum, std::int64_t step) {
  const std::vector<std::uint32_t> all = cluster.gather_one(checksum);
  if (std::ranges::count(all, checksum) == cluster.size()) return;
  const std::uint32_t usual = std::ranges::max(
      all, {}, [&](std::uint32_t candidate) { return std::ranges::count(all, candidate); });
  std::vector<std::string> strays;
  for (int rank = 0; rank < cluster.size(); ++rank) {
    if (all[rank] != usual) strays.push_back(cluster.name_of(rank));
  }
  fail<SharedError>("at step ", step, ", the weights of ", join(strays, ", "),
                    " differ from the others'; check that hardware, and run again to resume from "
                    "the last checkpoint");
}

}  // namespace voxtrain
