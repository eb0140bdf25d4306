// A run looks at how it does, and sets its course by that.
#pragma once

#include "stepper.hpp"
#include "votes.hpp"
#include "workload.hpp"

namespace voxtrain {

/// Of a new run, with the cases that it keeps unseen until its checkups are over.
Course first_course(const Run& run);

bool is_checkup_due(const Run& run);

/// Collective. It leaves the stepper without a feed. If the job must stop, or a rank has no data,
/// the course is left as it was, so that the checkup is still due.
Stop check_up(Cluster& cluster, Run& run, const Workload& work, Stepper& stepper, Votes& votes);

}  // namespace voxtrain
