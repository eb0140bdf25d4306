// Starting MPI, and what it says of itself.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "communicators.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/cluster/cluster.hpp"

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

// Each component that Open MPI still has open is a category, named like "opal_btl_tcp".
std::vector<std::string> mpi_transports() {
  int provided = 0;
  if (MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) return {};
  const Handle<int, [](int /*unused*/) { return MPI_T_finalize(); }> tools(provided);
  int count = 0;
  VOXTRAIN_MPI(MPI_T_category_get_num, &count);

  std::vector<std::string> components;
  for (int index = 0; index < count; ++index) {
    std::array<char, 256> name{};
    int length = name.size();
    std::array<int, 4> unused{};
    // A closed component keeps its number, and answers with an error.
    if (MPI_T_category_get_info(index, name.data(), &length, nullptr, unused.data(), &unused[1],
                                &unused[2], &unused[3]) != MPI_SUCCESS)
      continue;
    const std::vector<std::string> parts = split(name.data(), '_');
    // Open MPI 5 lists btl/sm a second time, under its alias "vader".
    if (parts.size() == 3 && parts[2] != "base" && parts[2] != "vader")
      components.push_back(parts[1] + '/' + parts[2]);
  }
  // The messaging layer ob1 sends through btl components, and cm through an mtl.
  const auto has = [&](const char* component) {
    return std::ranges::count(components, component) > 0;
  };
  std::erase_if(components, [through_btl = has("pml/ob1"),
                             through_mtl = has("pml/cm")](const std::string& name) {
    return !name.starts_with("pml/") && !(through_btl && name.starts_with("btl/")) &&
           !(through_mtl && name.starts_with("mtl/"));
  });
  return components;
}

}  // namespace voxtrain
