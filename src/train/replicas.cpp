#include "voxtrain/train/replicas.hpp"

#include <algorithm>

namespace voxtrain {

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
