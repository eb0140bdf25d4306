#pragma once
// Scores of findings, of numbers and of restorations: tables in which a truth may be missing.

#include <array>
#include <string>
#include <vector>

#include "voxtrain/plan/labelling.hpp"
#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

struct AnswerTable {
  /// For each metric, its value for each label, and the mean of those.
  struct Summary {
    std::span<const Metric> metrics;
    std::vector<std::vector<Estimate>> by_label;
    std::vector<Estimate> overall;
  };

  static AnswerTable of(std::vector<std::string> cases, const Labelling& labelling,
                        std::vector<float> predicted);

  [[nodiscard]] std::size_t cell(std::size_t row, std::size_t label) const {
    return row * labels.size() + label;
  }
  /// Those that count, and have a truth for the label.
  [[nodiscard]] std::vector<std::size_t> known_rows(std::size_t label) const;

  std::vector<std::string> cases;
  std::vector<std::string> labels;
  std::vector<float> predicted;  ///< [case][label]
  std::vector<float> truth;      ///< likewise, and NaN where there is none; or empty
  Caveats caveats;
};

/// What is predicted is each finding's probability.
struct FindingScores : AnswerTable {
  static constexpr std::array<Metric, 4> metrics{{{"auc", "AUC", "", 4},
                                                  {"average_precision", "Average precision", "", 4},
                                                  {"sensitivity", "Sensitivity", "", 4},
                                                  {"specificity", "Specificity", "", 4}}};

  /// With none, each is a half.
  void apply(std::vector<float> new_thresholds);
  [[nodiscard]] std::int64_t positives(std::size_t label) const;
  [[nodiscard]] std::vector<RocPoint> roc(std::size_t label) const;
  [[nodiscard]] Summary summary() const;

  std::vector<std::uint8_t> found;  ///< [case][label]
  std::vector<float> thresholds;    ///< NaN if they are unknown, or not the same for all cases
};

struct ValueScores : AnswerTable {
  static constexpr std::array<Metric, 3> metrics{{{"mae", "Mean absolute error", "", 4, true},
                                                  {"rmse", "RMSE", "", 4, true},
                                                  {"r2", "R²", "", 4}}};

  /// In a manifest and a table of predictions.
  [[nodiscard]] std::string column_of(std::size_t label) const {
    return labels[label] == "value" ? labels[label] : "value_" + labels[label];
  }
  [[nodiscard]] Summary summary() const;
};

/// The labels are the channels. What is predicted is the mean absolute error on the hidden voxels,
/// and the truth is what that would be if they were left blank.
struct RestorationScores : AnswerTable {
  static constexpr std::array<Metric, 2> metrics{
      {{"restoration_error", "Restoration error", "", 4, true},
       {"blank_error", "Error if left blank", "", 4, true}}};

  [[nodiscard]] Summary summary() const;
};

}  // namespace voxtrain
