#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "voxtrain/store/data_plan.hpp"

namespace voxtrain {

/// Voxel counts for one label of one case. A label in neither mask has no record.
struct Overlap {
  std::int64_t case_index = 0;
  std::int64_t label = 0;
  std::int64_t both = 0;
  std::int64_t predicted = 0;
  std::int64_t reference = 0;

  [[nodiscard]] double dice() const {
    return 2.0 * static_cast<double>(both) / static_cast<double>(predicted + reference);
  }
};

/// Appends a record for each label but 0.
template <class Voxel>
void count_overlaps(std::int64_t case_index, const std::vector<Voxel>& predicted,
                    const std::vector<Voxel>& reference, std::vector<Overlap>& overlaps) {
  std::vector<Overlap> counts(std::size_t{1} << (8 * sizeof(Voxel)));
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    if (predicted[i] == 0 && reference[i] == 0) continue;
    ++counts[predicted[i]].predicted;
    ++counts[reference[i]].reference;
    counts[reference[i]].both += predicted[i] == reference[i] ? 1 : 0;
  }
  for (std::int64_t label = 1; label < std::ssize(counts); ++label) {
    const Overlap& count = counts[label];
    if (count.predicted + count.reference > 0)
      overlaps.push_back({case_index, label, count.both, count.predicted, count.reference});
  }
}

struct LabelScore {
  LabelPlan label;
  double dice = 0;  ///< the mean over the cases that have it in either mask; NaN if none does
  int cases = 0;
  int absent = 0;           ///< from both masks
  int false_positives = 0;  ///< cases where only the prediction has it; they score 0
};

struct Scores {
  /// `overlaps` refer to `case_names` by position and to `label_plans` by value.
  Scores(std::vector<std::string> case_names, const std::vector<LabelPlan>& label_plans,
         const std::vector<Overlap>& overlaps);

  /// A table for a person.
  [[nodiscard]] std::string describe() const;

  std::vector<std::string> cases;
  std::vector<LabelScore> labels;
  std::vector<double> dice;  ///< [case][label]; NaN where the label is absent from both masks
  double mean_dice = 0;      ///< over the labels that have a score
};

}  // namespace voxtrain
