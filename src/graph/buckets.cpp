#include <algorithm>

#include "voxtrain/graph/backward.hpp"

namespace voxtrain {
namespace {

AllReduce bucket_of(const Tensor& flat, std::int64_t first, std::int64_t end,
                    std::span<const Share> owned) {
  AllReduce bucket{flat.slice(first, static_cast<int>(end - first))};
  for (const Share& share : owned) {
    const std::int64_t start = std::max(share.first, first);
    if (const std::int64_t count = std::min(share.end(), end) - start; count > 0)
      bucket.owned.push_back({start - first, count, share.owner});
  }
  return bucket;
}

}  // namespace

Ops with_all_reduces(const Ops& backward, const Tensor& flat, std::size_t bucket_bytes,
                     std::span<const Share> owned) {
  // unfinished[i]: how much of `flat` the operations from i on can still write to.
  std::vector<std::size_t> unfinished(backward.size() + 1);
  for (std::size_t i = backward.size(); i-- > 0;) {
    unfinished[i] = unfinished[i + 1];
    for (const Tensor& tensor : writes_of(backward[i])) {
      if (tensor.buffer == flat.buffer)
        unfinished[i] = std::max(unfinished[i], tensor.offset + tensor.bytes());
    }
  }

  Ops ops;
  std::size_t end = flat.bytes();
  for (std::size_t i = 0; i < backward.size(); ++i) {
    ops.push_back(backward[i]);
    const std::size_t start = std::min(end, round_up(unfinished[i + 1], 64));
    // The last bucket has nothing left to hide behind, so buckets shrink towards the end.
    const std::size_t enough = std::min(bucket_bytes, std::max(end / 2, bucket_bytes / 16));
    if (start < end && (start == 0 || end - start >= enough)) {
      ops.emplace_back(bucket_of(flat, static_cast<std::int64_t>(start / sizeof(float)),
                                 static_cast<std::int64_t>(end / sizeof(float)), owned));
      end = start;
    }
  }
  ops.emplace_back(Wait());
  return ops;
}

}  // namespace voxtrain
