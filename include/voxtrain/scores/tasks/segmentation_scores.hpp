#pragma once

#include "voxtrain/scores/measure.hpp"
#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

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
                       const std::vector<Overlap>& overlaps, double tolerance,
                       bool in_pixels = false);

  /// `metrics`, in its own units.
  [[nodiscard]] std::array<Metric, metrics.size()> own_metrics() const;
  [[nodiscard]] const char* length_units() const { return in_pixels ? "px" : "mm"; }

  [[nodiscard]] double at(std::size_t metric, std::size_t row, std::size_t column) const {
    return values[metric][row * labels.size() + column];
  }
  [[nodiscard]] double label_dice(std::size_t column) const;
  [[nodiscard]] double case_dice(std::size_t row) const;
  /// The rows that count and have a Dice; or all, if none does.
  [[nodiscard]] std::vector<std::int64_t> best_first() const;
  [[nodiscard]] Counts counts(std::size_t column) const;
  [[nodiscard]] Summary summary() const;
  /// A sentence that names the labels that some case has and no prediction does, if there are any.
  [[nodiscard]] std::optional<std::string> never_predicted() const;

  std::vector<std::string> cases;
  std::vector<Label> labels;
  std::array<std::vector<double>, metrics.size()> values;  ///< [case][label]; NaN for no score
  double tolerance = no_score;                             ///< of surface Dice
  Caveats caveats;
  std::vector<float> confidence;  ///< by case, in a validation; see `Segmented`
  bool in_pixels = false;         ///< rather than in millimetres and millilitres
};

}  // namespace voxtrain
