// What the user asks to be done with a model's probabilities and masks.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace voxtrain {

struct DataPlan;
struct SpeckRule;

/// By the name of a label or a region.
struct PostProcessing {
  std::vector<std::string> keep_largest;
  std::map<std::string, double> least_volume;  ///< of a piece, in millilitres or else pixels
  std::map<std::string, double> threshold;

  [[nodiscard]] bool drops_pieces() const { return !keep_largest.empty() || !least_volume.empty(); }
  [[nodiscard]] bool drops_pieces_of(const std::string& name) const {
    return least_volume.contains(name) || std::ranges::count(keep_largest, name) > 0;
  }
  bool operator==(const PostProcessing&) const = default;
};

/// As its options, or "not set".
std::string show(const PostProcessing& post);

/// Each part that is given replaces that of a run or a model.
struct PostChoices {
  std::optional<std::vector<std::string>> keep_largest;
  std::optional<std::map<std::string, double>> least_volume;
  std::optional<std::map<std::string, double>> threshold;

  /// With the names as the plan spells them. Refuses what does not suit its task.
  [[nodiscard]] PostProcessing over(PostProcessing post, const DataPlan& plan) const;
};

/// Those of the labels for whose pieces the user has set no rule.
std::vector<SpeckRule> specks_in_force(const DataPlan& plan);

/// By output; NaN for one that has none. Empty if none has.
std::vector<float> output_thresholds(const DataPlan& plan);

}  // namespace voxtrain
