#pragma once

#include <array>

#include "voxtrain/scores/metrics.hpp"

namespace voxtrain {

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

}  // namespace voxtrain
