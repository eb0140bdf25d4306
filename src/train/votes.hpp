// How the ranks agree, between steps and between cases, to pause or to write a checkpoint.
#pragma once

#include "run_writer.hpp"

namespace voxtrain {

struct Vote {
  Stop stop = Stop::no;
  RunWriter::Status disk;
};

class Votes {
 public:
  Votes(Cluster& cluster, RunWriter& writer, std::optional<double> stop_after_seconds)
      : cluster_(cluster), writer_(writer), stop_after_seconds_(stop_after_seconds) {}

  /// What this rank sees.
  Vote mine();
  /// Collective. The outcome of every rank's vote. Throws if a write has failed.
  Vote count(std::span<const Vote> votes);
  /// Collective. Both, with an exchange of their own.
  Vote take() { return count(cluster_.gather_one(mine())); }

 private:
  Cluster& cluster_;
  RunWriter& writer_;
  std::optional<double> stop_after_seconds_;
  Stopwatch since_start_;
};

}  // namespace voxtrain
