#pragma once
// What follows from the lesions of a table of scores.

#include <array>
#include <string>
#include <vector>
#include "voxtrain/scores/table.hpp"

namespace voxtrain {

inline constexpr std::array<Metric, 4> lesion_metrics{
    {{"lesion_sensitivity", "Sensitivity"},
     {"lesion_precision", "Precision"},
     {"lesion_f1", "F1"},
     {"false_lesions_per_case", "False a case", "", 2, true}}};

/// Of one label's lesions, or of those of some size. Lesions are pooled over the cases.
struct LesionLine {
  std::size_t label = 0;
  std::string size;  ///< "0.1 to 1 mL"; empty for all
  std::int64_t lesions = 0;
  std::int64_t found = 0;
  std::int64_t predicted = 0;
  std::int64_t false_lesions = 0;  ///< predicted, and sharing no voxel with the reference
  std::array<Estimate, lesion_metrics.size()> scores;
};

/// For each label whose lesions are shown: all of them, and then each size that it has any of.
std::vector<LesionLine> lesion_lines(const Scores& scores);

/// False lesions a case and sensitivity, as ever smaller predicted pieces are kept.
std::vector<std::array<double, 2>> froc_of(const Scores& scores, std::size_t label);

/// A row for each lesion of those labels.
std::string lesion_csv_of(const Scores& scores);
/// How it begins.
constexpr const char* lesion_csv_titles = "case,label,name,mask,outcome,volume_";

}  // namespace voxtrain
