// How many threads each rank may run without taking another's cores.
#pragma once

#include <string>
#include <vector>

#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// Physical cores, each known by its first hardware thread.
using Cores = std::vector<int>;

struct CoreShare {
  Cores bound_to;
  int threads = 1;
  int idle_on_node = 0;  ///< cores that the job may use, but no rank is bound to
};

/// The share of rank `mine` among a node's ranks, which are bound to `bindings`. Each core goes
/// to one rank; `usable` is how many the job has on the node.
CoreShare divide_cores(const std::vector<Cores>& bindings, int mine, int usable);

/// Collective.
CoreShare share_cores(Cluster& cluster);

/// Narrows this thread's binding to the processors near a PCI device, if it has any of them.
/// Returns the cores that it is left with.
Cores bind_near(const std::string& pci_address);

/// "0-3,8"
std::string show_cores(const Cores& cores);

}  // namespace voxtrain
