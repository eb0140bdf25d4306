// What a task's table of scores holds, what is worked out from it, and what files call those.
// The forms themselves are in tasks/forms.cpp.
#pragma once

#include <cstdint>

#include "voxtrain/net/task.hpp"
#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

struct Scores;

/// Of the table that is printed. Without a width, there is none.
struct TextColumn {
  const char* heading = "";
  int width = 0;
};

/// A number that is kept for each case and label.
struct Measure {
  const char* dataset;
  const char* description;
  const char* json_key = dataset;   ///< null if JSON leaves it out
  const char* csv_title = dataset;  ///< where each label has a column, its name follows
  const char* units = "";
};

/// A metric, and how it follows from the measures.
struct Formula : Metric {
  /// Only these are printed, and have their means at the top of the JSON.
  [[nodiscard]] bool is_main() const { return column.width > 0; }

  Scorer (*scorer_for)(const Scores& scores, std::size_t label);
  TextColumn column;
  const char* description = "";  ///< of one that is not by label
};

/// How many of a label's cases are of some kind.
struct Tally {
  const char* key;
  bool (*includes)(const Scores& scores, std::size_t row, std::size_t label);
  TextColumn column;
  bool is_rare = false;  ///< and so is printed only if some label has any
};

struct ScoreForm {
  enum class Shape : std::uint8_t {
    masks,     ///< see `Scores::OfMasks`
    classes,   ///< one label is true, and the most likely is found
    findings,  ///< any may be true, and each is found from its threshold on
    numbers,
  };

  static const ScoreForm& of(tasks::Segmentation task);
  static const ScoreForm& of(tasks::Classification task);
  static const ScoreForm& of(tasks::Findings task);
  static const ScoreForm& of(tasks::Regression task);
  static const ScoreForm& of(tasks::Restoration task);

  Shape shape;
  std::span<const Measure> measures;
  std::span<const Formula> metrics;        ///< of each label; the first is the headline
  std::span<const Formula> whole_metrics;  ///< of all labels at once
  std::span<const Tally> tallies;
  Metric headline;
  std::string_view runner_up;  ///< the key of the metric that is quoted after it, if any is
  bool labels_have_own_units = false;

  // In JSON.
  const char* labels_key;
  std::string_view null_keys;  ///< there even without any scores; with commas between

  // In HDF5.
  const char* names_dataset;
  const char* names_description = "The name of each label";
  const char* label_prefix = "label_";               ///< before a metric's key
  const char* label_description = " of each label";  ///< after its title
  const char* overall_prefix = "";                   ///< in JSON too
};

}  // namespace voxtrain
