#include "voxtrain/cluster/transports.hpp"

#include <array>
#include <set>

#include "voxtrain/base/text.hpp"
#include "voxtrain/cluster/communicators.hpp"

namespace voxtrain {

// Open MPI withdraws the variables of a component that it has closed. The tool interface must stay
// open: starting it registers every component again, so it has to come before MPI_Init.
std::vector<std::string> mpi_transports() {
  int count = 0;
  if (MPI_T_cvar_get_num(&count) != MPI_SUCCESS) return {};
  std::set<std::string> components;
  for (int index = 0; index < count; ++index) {
    std::array<char, 256> name{};
    int length = name.size();
    if (MPI_T_cvar_get_info(index, name.data(), &length, nullptr, nullptr, nullptr, nullptr,
                            nullptr, nullptr, nullptr) != MPI_SUCCESS)
      continue;
    const std::vector<std::string> parts = split(name.data(), '_');
    const bool is_transport =
        parts.size() > 2 && (parts[0] == "pml" || parts[0] == "btl" || parts[0] == "mtl");
    if (is_transport && parts[1] != "base") components.insert(parts[0] + '/' + parts[1]);
  }
  return {components.begin(), components.end()};
}

}  // namespace voxtrain
