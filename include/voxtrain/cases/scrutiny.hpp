// What a command does with its doubts.
#pragma once

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {

/// Prints the doubts, which all ranks have; or for some, refuses `source`.
void heed(const Doubts& doubts, const Scrutiny& scrutiny, const Path& source);

/// Throws what makes one case a bad one, if anything does.
void check_case(const Doubts& doubts, const Scrutiny& scrutiny);

bool is_about_geometry(const Doubt& doubt);

/// A scan without its geometry does no harm where the plan's own cases were taken in the same way.
void expect_geometry(Doubts& doubts, const DataPlan& plan);

/// Collective. Every rank's, end to end.
Doubts gather_doubts(Cluster& cluster, const Doubts& mine);

}  // namespace voxtrain
