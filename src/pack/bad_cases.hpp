// The cases that a store will not have.
#pragma once

#include "survey.hpp"
#include "voxtrain/pack/pack.hpp"

namespace voxtrain {

/// Collective. A case in the wrong units only shows beside the others, as one too large at their
/// spacing. Unless that `is_final`, the memory is not yet asked.
void reject_oversized(Cluster& cluster, const Dataset& dataset, Survey& survey,
                      const Spacing& spacing, bool is_final);

/// A case with a harmful doubt becomes a bad one.
void reject_harmful(const Dataset& dataset, Survey& survey, const Scrutiny& scrutiny);

void check_problems(const Survey& survey, const PackOptions& options);

/// Without their files' names, which may be patients'.
std::vector<std::string> problems_for_the_record(const Dataset& dataset, const Survey& survey);

}  // namespace voxtrain
