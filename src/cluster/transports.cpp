#include "voxtrain/cluster/transports.hpp"

#include <algorithm>
#include <array>

#include "voxtrain/base/text.hpp"
#include "voxtrain/cluster/communicators.hpp"

namespace voxtrain {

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
