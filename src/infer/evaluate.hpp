// Each task's part of `evaluate`.
#pragma once

#include "voxtrain/infer/folders.hpp"

namespace voxtrain {

/// The reference of each of `names`, in order.
std::vector<CaseFiles> pair_up(const std::vector<std::string>& names,
                               const EvaluateOptions& options);

MaskScores evaluate_masks(Cluster& cluster, const Labelling& labelling,
                          const EvaluateOptions& options);

/// The classifier's table that `predictions` is or holds; empty if there is none.
Path class_table_in(const Path& predictions);
ClassScores evaluate_classes(const Path& file, const Labelling& labelling,
                             const EvaluateOptions& options);

}  // namespace voxtrain
