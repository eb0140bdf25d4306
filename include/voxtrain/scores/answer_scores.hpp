// Making the table of any task but segmentation.
#pragma once

#include "voxtrain/plan/labelling.hpp"
#include "voxtrain/scores/table.hpp"

namespace voxtrain {

/// Without any truth yet. `predicted` is [case][label]. A finding without a threshold has a half.
Scores answer_scores(const Task& task, std::vector<std::string> cases,
                     const std::vector<std::string>& labels, std::span<const float> predicted,
                     std::vector<float> thresholds = {});
std::vector<std::string> label_names(const std::vector<LabelPlan>& labels);

/// Gives the next case its true class.
void add_true_class(Scores& scores, std::size_t label);

}  // namespace voxtrain
