#pragma once

#include <string>
#include <vector>

namespace voxtrain {

/// The transport components that Open MPI kept after start-up, such as "pml/ob1" and "btl/sm", as
/// its tool interface lists them. Empty for other MPI libraries.
std::vector<std::string> mpi_transports();

}  // namespace voxtrain
