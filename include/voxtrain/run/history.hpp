#pragma once

#include <vector>

#include "voxtrain/h5/file.hpp"

namespace voxtrain {

/// Where a step's time went. Waiting for a slower rank counts as all-reduce.
struct PhaseSeconds {
  double data = 0;
  double compute = 0;
  double all_reduce = 0;

  [[nodiscard]] double total() const { return data + compute + all_reduce; }
  PhaseSeconds& operator+=(const PhaseSeconds& other);
};

struct StepRecord {
  double loss = 0;
  double learning_rate = 0;
  double gradient_norm = 0;
  double seconds = 0;        ///< of training so far, over all restarts
  std::int64_t samples = 0;  ///< likewise
  PhaseSeconds phases;       ///< the mean over the ranks
  std::int32_t slowest_rank = 0;
};

/// Entry i is step i + 1.
using History = std::vector<StepRecord>;

/// As the columns of `/train`.
void write_history(h5::File& file, const History& history);
History read_history(const h5::File& file);

}  // namespace voxtrain
