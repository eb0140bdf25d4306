#pragma once
// The runs of one experiment, a fold each.

#include <span>
#include <vector>

#include "voxtrain/plan/json.hpp"
#include "voxtrain/run/run_files.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// Those that hold out any case.
std::vector<int> folds_of(const StoreIndex& store);
/// The first of those, or 0.
int first_fold(const StoreIndex& store);

/// How many folds to train at once, each on as many ranks and on a multiple of `parts`: the most
/// that leave the ranks idle for no more than a fifth of the time.
int folds_at_once(int folds, int ranks, int parts);

struct FinishedRun {
  Path folder;
  Results results;  ///< with its final evaluation
  Scores scores;
};

/// Refuses runs that are unfinished, or share a validation case. Warns if their settings differ.
std::vector<FinishedRun> read_folds(const std::vector<Path>& folders);
Scores pooled_scores(std::span<const FinishedRun> runs);
/// As if one run had been validated on all their cases. The history and the curve are the first's.
Results pooled_results(std::span<const FinishedRun> runs);

/// Each setting but the fold in which two runs differ: its name, and its value in each.
std::vector<std::array<std::string, 3>> differing_settings(const Results& first,
                                                           const Results& second);

/// A line for each, beside their pooled scores.
std::string describe_folds(std::span<const FinishedRun> runs);

/// What the JSON of their pooled scores has besides.
Json pooled_entries(std::span<const FinishedRun> runs);

}  // namespace voxtrain
