// What mpirun, srun and their signals tell a rank.
#pragma once

#include <optional>
#include <stop_token>

#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// Refuses a launch in which each task thinks it is a job of one rank.
void check_launch(const Cluster& cluster);

/// Whether a person is probably watching standard error.
bool is_watched();

/// From now on, USR1, TERM and INT only stop `signal_token`. A second INT ends the process.
void catch_stop_signals();
std::stop_token signal_token();

/// Until Slurm ends the job, where it says so.
std::optional<double> allocation_seconds_left();

}  // namespace voxtrain
