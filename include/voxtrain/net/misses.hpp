// How a network did on the samples of a probe.
#pragma once

#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {

/// By how much one output is wrong, in one sample.
struct Miss {
  /// One minus its soft Dice, or how far an answer is off. NaN if the sample lacks that label.
  float error = std::nanf("");
  float weight = 1;  ///< among the samples
};

// Each is by sample and output, after the `probe` program has run.

/// For labels and classes. The outputs before `first` do not count.
std::vector<Miss> misses_of_labels(Executable& executable, const TrainingGraph& step, int first);
std::vector<Miss> misses_of_answers(Executable& executable, const TrainingGraph& step,
                                    Readout readout);

}  // namespace voxtrain
