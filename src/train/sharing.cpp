#include "voxtrain/train/sharing.hpp"

#include "voxtrain/feed/feed.hpp"

namespace voxtrain {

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
  const int own = cluster.together([&] {
    return fit_micro_batch(spec, std::max(samples, 1),
                           chosen.value_or(device.traits().largest_micro_batch), device);
  });
  return Team(cluster).agree(own);
}

}  // namespace voxtrain
