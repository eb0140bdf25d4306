// Scores over many cases, as papers report them.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "voxtrain/base/statistics.hpp"
#include "voxtrain/infer/measure.hpp"

namespace voxtrain {

struct Metric {
  const char* key;
  const char* title;
  const char* units;
  int decimals;
};

/// What a reader must know before trusting some scores.
struct Caveats {
  [[nodiscard]] bool was_trained_on(std::size_t row) const {
    return row < trained_on.size() && trained_on[row] != 0;
  }
  [[nodiscard]] bool counts(std::size_t row) const { return !leaves_out || !was_trained_on(row); }
  /// Those of `cases` rows that the means are over.
  [[nodiscard]] std::vector<std::size_t> counted_rows(std::size_t cases) const;
  [[nodiscard]] std::int64_t trained_count() const { return std::ranges::count(trained_on, 1); }
  /// A sentence for each.
  [[nodiscard]] std::vector<std::string> lines() const;

  std::vector<std::uint8_t> trained_on;  ///< by case; empty if none was
  /// A validation leaves those out of its means. `evaluate` scores what it is given.
  bool leaves_out = false;
  bool may_be_trained_on = false;  ///< the model's training cases are not all known
  /// Of the references' voxels, in the mean; NaN if some are, but it is not known how many.
  double ignored_share = 0;
};

/// Of masks, by case and label.
struct MaskScores {
  enum Index : std::uint8_t { dice, iou, hd95, surface_dice, predicted_volume, reference_volume };
  static constexpr std::array<Metric, 6> metrics{
      {{"dice", "Dice", "", 4},
       {"iou", "IoU", "", 4},
       {"hd95", "HD95", "mm", 2},
       {"surface_dice", "Surface Dice", "", 4},
       {"predicted_volume", "Predicted volume", "mL", 2},
       {"reference_volume", "Reference volume", "mL", 2}}};

  struct Label {
    std::string key;  ///< its value, or a region's values: "1,2"
    std::string name;
    int value = 0;  ///< that a prediction gives it

    bool operator==(const Label&) const = default;
  };

  /// Means over the cases that have a score, and their means over the labels.
  struct Summary {
    std::array<std::vector<Estimate>, metrics.size()> by_label;
    std::array<Estimate, metrics.size()> overall;
  };

  struct Counts {
    int cases = 0;            ///< that have the label in either mask
    int absent = 0;           ///< from both
    int false_positives = 0;  ///< only the prediction has it; these score 0, and have no HD95
    int missed = 0;           ///< only the reference has it; likewise
  };

  /// `overlaps` refer to `cases` by position.
  static MaskScores of(std::vector<std::string> cases, const std::vector<RegionPlan>& regions,
                       const std::vector<Overlap>& overlaps, double tolerance);

  [[nodiscard]] double at(std::size_t metric, std::size_t row, std::size_t column) const {
    return values[metric][row * labels.size() + column];
  }
  [[nodiscard]] double label_dice(std::size_t column) const;
  [[nodiscard]] double case_dice(std::size_t row) const;
  [[nodiscard]] Counts counts(std::size_t column) const;
  [[nodiscard]] Summary summary() const;

  std::vector<std::string> cases;
  std::vector<Label> labels;
  std::array<std::vector<double>, metrics.size()> values;  ///< [case][label]; NaN for no score
  double tolerance = no_score;                             ///< of surface Dice, in millimetres
  Caveats caveats;
};

/// Of a classifier, whose answer is the most likely class.
struct ClassScores {
  enum Index : std::uint8_t { auc, sensitivity, specificity };
  static constexpr std::array<Metric, 3> metrics{{{"auc", "AUC", "", 4},
                                                  {"sensitivity", "Sensitivity", "", 4},
                                                  {"specificity", "Specificity", "", 4}}};

  /// Each class against the rest. Overall scores are those of the second of two classes, and the
  /// means over more.
  struct Summary {
    std::array<std::vector<Estimate>, metrics.size()> by_class;
    std::array<Estimate, metrics.size()> overall;
    Estimate accuracy;
  };

  struct RocPoint {
    double false_positives = 0;  ///< as rates
    double true_positives = 0;
  };

  [[nodiscard]] int predicted(std::size_t row) const;
  /// [true class][predicted class]
  [[nodiscard]] std::vector<std::int64_t> confusion() const;
  /// Empty unless some cases are of that class and some are not.
  [[nodiscard]] std::vector<RocPoint> roc(int label) const;
  [[nodiscard]] Summary summary() const;

  std::vector<std::string> cases;
  std::vector<std::string> classes;
  std::vector<std::int32_t> truth;
  std::vector<float> probabilities;  ///< [case][class]
  Caveats caveats;
};

using Scores = std::variant<MaskScores, ClassScores>;

const Caveats& caveats_of(const Scores& scores);
const std::vector<std::string>& cases_of(const Scores& scores);
/// How many cases the means are over.
std::int64_t counted_cases(const Scores& scores);

/// The one number by which models are compared: mean Dice, or AUC.
double headline(const Scores& scores);
const char* headline_name(bool classifies);

/// A table for a person.
std::string describe(const Scores& scores);

/// "0.8912 (0.8801 to 0.9013)", or "none"
std::string show(const Estimate& estimate, int decimals);

/// Adds the cases of `more`, which must have the same labels or classes.
void pool(Scores& all, const Scores& more);

// The two kinds' parts of the above.
double headline_of(const MaskScores& scores);
double headline_of(const ClassScores& scores);
std::string table_of(const MaskScores& scores);
std::string table_of(const ClassScores& scores);

}  // namespace voxtrain
