#include "voxtrain/cluster/launcher.hpp"

#include <unistd.h>

#include <csignal>
#include <ctime>

#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

/// Never destroyed, since a signal may come while the process ends.
std::stop_source& signals = *new std::stop_source;
const std::time_t started_at = std::time(nullptr);

/// The token is only ever polled, so this runs no callback, and merely sets a flag.
void note_signal(int /*number*/) { signals.request_stop(); }

}  // namespace

void check_launch(const Cluster& cluster) {
  if (cluster.size() > 1) return;
  // The innermost launcher decides: mpirun inside an allocation inherits Slurm's variables.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const auto tasks = environment_integer(variable);
    if (!tasks) continue;
    require<SharedError>(*tasks <= 1, "the launcher started ", *tasks, " tasks (", variable,
                         "), but MPI made each a separate job of one rank; use `srun --mpi=pmix`, "
                         "or the mpirun that belongs to ",
                         mpi_version(), ". To run separate jobs on purpose, unset ", variable);
    return;
  }
}

bool is_watched() {
  if (isatty(STDERR_FILENO) != 0) return true;
  // Open MPI hides the ranks' terminal behind a pipe; mpirun, the parent, still has it.
  std::error_code error;
  const Path target = std::filesystem::read_symlink(concat("/proc/", getppid(), "/fd/2"), error);
  return environment("OMPI_COMM_WORLD_SIZE") && target.string().starts_with("/dev/pts/");
}

void catch_stop_signals() {
  for (const int number : {SIGUSR1, SIGTERM, SIGINT}) {
    struct sigaction action{};
    action.sa_handler = note_signal;
    action.sa_flags = static_cast<int>(SA_RESTART | (number == SIGINT ? SA_RESETHAND : 0));
    require(sigaction(number, &action, nullptr) == 0, "sigaction failed");
  }
}

std::stop_token signal_token() { return signals.get_token(); }

std::optional<double> allocation_seconds_left() {
  const auto end = environment_integer("SLURM_JOB_END_TIME");
  // One that was past before we began is left over from another job, or from before an extension.
  if (!end || *end <= started_at) return std::nullopt;
  return static_cast<double>(*end - std::time(nullptr));
}

}  // namespace voxtrain
