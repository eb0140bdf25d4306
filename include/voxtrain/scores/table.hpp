// One table of cases × labels × measures, for every task.
#pragma once

#include <optional>

#include <set>
#include "voxtrain/plan/identity.hpp"
#include "voxtrain/scores/caveats.hpp"
#include "voxtrain/scores/form.hpp"
#include "voxtrain/scores/lesions.hpp"

namespace voxtrain {

struct Scores {
  /// The measures of masks. A label that is in neither mask has none.
  enum OfMasks : std::uint8_t { dice, iou, hd95, surface_dice, predicted_volume, reference_volume };
  /// Those of the other tasks. A class or a finding has a probability, and a truth of 1 or 0; only
  /// a finding has `found`. A restoration has its error, and that of leaving the voxels blank.
  enum OfAnswers : std::uint8_t { predicted, truth, found };

  struct Label {
    std::string key;  ///< its value, or a region's values: "1,2"
    std::string name;
    int value = 0;  ///< that a predicted mask gives it

    bool operator==(const Label&) const = default;
  };

  [[nodiscard]] const ScoreForm& form() const { return part_of<ScoreForm>(task); }
  [[nodiscard]] bool are(ScoreForm::Shape shape) const { return form().shape == shape; }
  [[nodiscard]] bool are_of_masks() const { return are(ScoreForm::Shape::masks); }
  /// A form's units, as they are for these cases.
  [[nodiscard]] const char* own(const char* units) const {
    return in_pixels && *units != '\0' ? "px" : units;
  }

  [[nodiscard]] double at(std::size_t measure, std::size_t row, std::size_t label) const {
    return cells[measure][row * labels.size() + label];
  }
  /// Of each label.
  [[nodiscard]] std::span<const double> of_case(std::size_t measure, std::size_t row) const {
    return std::span(cells[measure]).subspan(row * labels.size(), labels.size());
  }
  [[nodiscard]] double case_mean(std::size_t measure, std::size_t row) const;
  /// The label that has the most of it: a case's predicted or true class.
  [[nodiscard]] std::size_t class_by(std::size_t measure, std::size_t row) const;
  /// Whether there is anything to score.
  [[nodiscard]] bool knows(std::size_t row, std::size_t label) const;

  [[nodiscard]] bool is_drawn(std::size_t row, std::size_t label) const {
    return undrawn.empty() || undrawn[row * labels.size() + label] == 0;
  }
  [[nodiscard]] RowList counted_rows() const { return caveats.counted_rows(cases.size()); }
  [[nodiscard]] std::vector<RowList> counted_groups() const {
    return caveats.counted_groups(cases.size());
  }
  /// Those that count, and that it knows.
  [[nodiscard]] RowList known_rows(std::size_t label) const;

  Task task;
  std::vector<std::string> cases;
  std::vector<Label> labels;
  /// [measure][case][label]; NaN where there is none. A measure that no case has may be empty.
  std::vector<std::vector<double>> cells;
  Caveats caveats;

  std::vector<float> thresholds;  ///< of findings; NaN if unknown, or not the same for all cases
  std::vector<float> confidence;  ///< of each mask, in a validation; see `Segmented`
  double tolerance = no_score;    ///< of surface Dice
  bool in_pixels = false;         ///< rather than in millimetres and millilitres
  /// [case][label]: 1 where the reference was not drawn for it, so that it has no scores. Or empty.
  std::vector<std::uint8_t> undrawn;
  std::optional<std::vector<Lesion>> lesions;  ///< by case, if they were found
  std::set<std::size_t> lesion_labels;         ///< those whose lesions are shown
  std::vector<std::string> chosen_columns;     ///< that scores are given by, beside the source
};

/// Its targets are what it is scored against.
CaseIdentity identity_of(const Scores& scores, std::size_t row);
/// How many cases the means are over.
inline std::int64_t counted_cases(const Scores& scores) {
  return std::ssize(scores.counted_rows());
}

/// Only those cases, in that order.
Scores subset(const Scores& scores, const RowList& rows);
/// With each group of cases as one. Nothing if no two that count share a group.
std::optional<Scores> by_group(const Scores& scores);
/// Adds the cases of `more`, which must have the same labels.
void pool(Scores& all, const Scores& more);

}  // namespace voxtrain
