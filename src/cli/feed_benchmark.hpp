#pragma once

#include "voxtrain/feed/feed.hpp"

namespace voxtrain {

struct FeedTrial {
  NetworkPlan network;
  DType precision = DType::f32;
  int loader_threads = 1;
  int samples = 0;
  bool augments = true;  ///< otherwise crops are only fetched, as the host does for a GPU
};

struct FeedTiming {
  double seconds = 0;
  Traffic traffic;
  std::int64_t crop_bytes = 0;
};

/// Collective. Times this rank's slot of the sampler's batches, from a cold start.
FeedTiming time_feed(Mesh& ranks, Device& device, const Sampler& sampler, const CaseSource& source,
                     const FeedTrial& trial);

}  // namespace voxtrain
