// Each task's part of `evaluate_folder`.
#pragma once

#include "../references.hpp"
#include "voxtrain/dataset/manifest.hpp"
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

}  // namespace voxtrain
