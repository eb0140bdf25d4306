// Each task's part of `evaluate_folder`, and what they share.
#pragma once

#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/predict/evaluate.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {

/// Collective.
Scores evaluate_masks(Cluster& cluster, const Labelling& labelling, const EvaluateOptions& options);

// `file` is a table of predictions.
Scores evaluate_classes(const Path& file, const Labelling& labelling,
                        const EvaluateOptions& options);
Scores evaluate_findings(const Path& file, const EvaluateOptions& options);
Scores evaluate_values(const Path& file, const EvaluateOptions& options);

inline Table read_predictions(const Path& file) {
  return parse_table(
      read_table_text(file), file, [](const std::string& title) { return title == "case"; },
      "case");
}

/// The reference of each of `names`, in order.
std::vector<CaseFiles> pair_up(const std::vector<std::string>& names,
                               const EvaluateOptions& options);

/// See `Caveats::groups`.
std::vector<std::int32_t> groups_of(const std::vector<CaseFiles>& cases);

}  // namespace voxtrain
