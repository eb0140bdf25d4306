// What `evaluate_folder` scores against.
#pragma once

#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/predict/evaluate.hpp"

namespace voxtrain {

/// The reference of each of `names`, in order.
std::vector<CaseFiles> pair_up(const std::vector<std::string>& names,
                               const EvaluateOptions& options);

/// See `Caveats::groups`.
std::vector<std::int32_t> groups_of(const std::vector<CaseFiles>& cases);

}  // namespace voxtrain
