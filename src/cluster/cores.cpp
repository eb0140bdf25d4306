#include "voxtrain/cluster/cores.hpp"

#include <hwloc.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

using Processors = Handle<hwloc_bitmap_t, hwloc_bitmap_free>;

void check_hwloc(bool worked, const char* what) {
  require(worked, "hwloc cannot ", what, " (", system_error_text(), ')');
}

/// The part of this node that the job's cpuset allows.
class Topology {
 public:
  explicit Topology(hwloc_type_filter_e pci_devices = HWLOC_TYPE_FILTER_KEEP_NONE) {
    hwloc_topology_t made = nullptr;
    check_hwloc(hwloc_topology_init(&made) == 0, "start");
    own_ = decltype(own_)(made);
    check_hwloc(hwloc_topology_set_type_filter(made, HWLOC_OBJ_PCI_DEVICE, pci_devices) == 0 &&
                    hwloc_topology_load(made) == 0,
                "describe this node");
  }

  [[nodiscard]] hwloc_topology_t get() const { return own_.get(); }

  [[nodiscard]] Processors binding() const {
    Processors set(hwloc_bitmap_alloc());
    check_hwloc(
        set.get() != nullptr && hwloc_get_cpubind(get(), set.get(), HWLOC_CPUBIND_THREAD) == 0,
        "read this thread's binding");
    return set;
  }

  /// Asked for every processor, the kernel grants those of the job's cpuset, even in a container
  /// that hides it from hwloc.
  [[nodiscard]] Processors widest_binding() const {
    Processors own = binding();
    if (hwloc_set_cpubind(get(), hwloc_topology_get_allowed_cpuset(get()), HWLOC_CPUBIND_THREAD) !=
        0)
      return own;
    Processors widest = binding();
    check_hwloc(hwloc_set_cpubind(get(), own.get(), HWLOC_CPUBIND_THREAD) == 0,
                "restore this thread's binding");
    return widest;
  }

  [[nodiscard]] Cores cores_in(hwloc_const_bitmap_t set) const {
    const int depth = hwloc_get_type_or_below_depth(get(), HWLOC_OBJ_CORE);
    std::set<int> cores;
    for (hwloc_obj_t core = nullptr;
         (core = hwloc_get_next_obj_covering_cpuset_by_depth(get(), set, depth, core)) != nullptr;)
      cores.insert(hwloc_bitmap_first(core->complete_cpuset));
    return {cores.begin(), cores.end()};
  }

 private:
  Handle<hwloc_topology_t, hwloc_topology_destroy> own_;
};

int usable_cores(const Topology& node) {
  std::int64_t usable = std::ssize(node.cores_in(node.widest_binding().get()));
  usable = std::min(usable, environment_integer("SLURM_CPUS_ON_NODE").value_or(usable));
  if (const auto quota = cpu_quota()) usable = std::min<std::int64_t>(usable, std::llround(*quota));
  return static_cast<int>(std::max<std::int64_t>(usable, 1));
}

}  // namespace

CoreShare divide_cores(const std::vector<Cores>& bindings, int mine, int usable) {
  std::map<int, std::vector<int>> ranks_on;
  for (int rank = 0; rank < static_cast<int>(bindings.size()); ++rank) {
    for (const int core : bindings[rank]) ranks_on[core].push_back(rank);
  }
  std::vector<int> threads(bindings.size());
  for (const auto& [core, ranks] : ranks_on)
    ++threads[std::ranges::min(ranks, {}, [&](int rank) { return threads[rank]; })];
  const auto bound = static_cast<int>(ranks_on.size());
  for (int excess = bound - usable; excess > 0; --excess) --*std::ranges::max_element(threads);
  return {.bound_to = bindings[mine],
          .threads = std::max(threads[mine], 1),
          .idle_on_node = std::max(usable - bound, 0)};
}

CoreShare share_cores(Cluster& cluster) {
  struct Binding {
    int rank;
    int core;
  };
  std::vector<Binding> mine;
  const Topology node;
  for (const int core : node.cores_in(node.binding().get())) mine.push_back({cluster.rank(), core});

  std::vector<Cores> bindings;
  int last_rank = -1;
  for (const auto [rank, core] : cluster.gather(mine)) {
    if (cluster.node_of(rank) != cluster.node()) continue;
    if (std::exchange(last_rank, rank) != rank) bindings.emplace_back();
    bindings.back().push_back(core);
  }
  return divide_cores(bindings, cluster.node_rank(), usable_cores(node));
}

Cores bind_near(const std::string& pci_address) {
  const Topology node(HWLOC_TYPE_FILTER_KEEP_ALL);
  const Processors own = node.binding();
  if (hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(node.get(), pci_address.c_str())) {
    const hwloc_const_bitmap_t near = hwloc_get_non_io_ancestor_obj(node.get(), device)->cpuset;
    check_hwloc(hwloc_bitmap_intersects(own.get(), near) == 0 ||
                    (hwloc_bitmap_and(own.get(), own.get(), near) == 0 &&
                     hwloc_set_cpubind(node.get(), own.get(), HWLOC_CPUBIND_THREAD) == 0),
                "bind this thread near its GPU");
  }
  return node.cores_in(own.get());
}

std::string show_cores(const Cores& cores) {
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    runs.push_back(first == last ? concat(cores[first]) : concat(cores[first], '-', cores[last]));
  }
  return join(runs, ",");
}

}  // namespace voxtrain
