// One comparison serves `pack`, which asks which case is unlike the rest, and `predict`, which asks
// whether a scan is like those that a model was trained on.
#pragma once

#include "voxtrain/cases/measures.hpp"
#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {

/// For a CT channel whose values start at `low`, where three cases in four reach `others_low`.
bool is_not_hounsfield(double low, double others_low);

struct Oddity {
  std::string kind;  ///< as in "these cases also have ..."
  std::string text;
  double degree = 1;
  Doubt::Kind to_a_model = Doubt::odd_scan;
};

/// How a row of measures is unlike most. `presence` is the share of the cases that have each label,
/// or NaN for one that was not drawn in this case.
std::vector<Oddity> audit_case(std::span<const float> row, const DataPlan& plan,
                               const std::vector<Quartiles>& norms, const Measures& layout,
                               const std::vector<double>& presence);

/// How a scan is unlike a model's training data. An older model has no `norms`, only its plan.
Doubts audit_scan(const Scan& scan, const DataPlan& plan, std::vector<Quartiles> norms);

}  // namespace voxtrain
