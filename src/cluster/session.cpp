#include <array>
#include <cstdlib>

#include "voxtrain/base/host.hpp"
#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/cluster/communicators.hpp"

namespace voxtrain {
namespace {

/// Unless the user has set it.
void prefer(const char* variable, const char* value) {
  require(::setenv(variable, value, 0) == 0, "setenv failed");
}

/// Before MPI has started, only mpirun tells; and a process that no launcher started is alone.
bool is_on_one_machine() {
  if (const auto ranks = environment("OMPI_COMM_WORLD_SIZE"))
    return ranks == environment("OMPI_COMM_WORLD_LOCAL_SIZE");
  return !environment("PMIX_RANK") && !environment("PMI_RANK");
}

}  // namespace

MpiSession::MpiSession() {
  // Our only window is shared memory; Open MPI's other components complain when asked about it.
  prefer("OMPI_MCA_osc", "sm");
  // We only read through MPI-IO. By default that would still write a lock file into the store, and
  // take a semaphore that another user may have left behind.
  prefer("OMPI_MCA_sharedfp", "^lockedfile,sm");
  prefer("OMPI_MCA_fs_ufs_lock_algorithm", "1");
  // Looking for networks takes seconds, and Open MPI complains of those that it cannot use.
  if (is_on_one_machine()) {
    prefer("OMPI_MCA_pml", "ob1");
    prefer("OMPI_MCA_btl", "self,sm");
  }
  int provided = 0;
  VOXTRAIN_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  require(provided >= MPI_THREAD_FUNNELED,
          "this MPI library does not allow threads; load one that does");
  VOXTRAIN_MPI(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

MpiSession::~MpiSession() { MPI_Finalize(); }

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  VOXTRAIN_MPI(MPI_Get_library_version, text.data(), &length);
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace voxtrain
