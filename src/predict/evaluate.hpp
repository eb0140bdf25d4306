// Each task's part of `evaluate`.
#pragma once

#include "voxtrain/base/table.hpp"
#include "voxtrain/predict/folders.hpp"

namespace voxtrain {

/// The reference of each of `names`, in order.
std::vector<CaseFiles> pair_up(const std::vector<std::string>& names,
                               const EvaluateOptions& options);

/// See `Caveats::groups`.
std::vector<std::int32_t> groups_of(const std::vector<CaseFiles>& cases);

MaskScores evaluate_masks(Cluster& cluster, const Labelling& labelling,
                          const EvaluateOptions& options);

/// The classifier's table that `predictions` is or holds; empty if there is none.
Path class_table_in(const Path& predictions);
ClassScores evaluate_classes(const Path& file, const Labelling& labelling,
                             const EvaluateOptions& options);

FindingScores evaluate_findings(const Path& file, const EvaluateOptions& options);
ValueScores evaluate_values(const Path& file, const EvaluateOptions& options);

/// A table of predictions, which has a column named case.
Table read_predictions(const Path& file);

}  // namespace voxtrain
