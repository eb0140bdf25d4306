#include "voxtrain/cluster/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <set>
#include <utility>

#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

cpu_set_t affinity() {
  cpu_set_t set;
  require(sched_getaffinity(0, sizeof set, &set) == 0, "sched_getaffinity failed");
  return set;
}

Cores cores_in(const cpu_set_t& set) {
  std::set<int> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &set)) continue;
    std::ifstream siblings(
        concat("/sys/devices/system/cpu/cpu", cpu, "/topology/thread_siblings_list"));
    int first = 0;
    cores.insert(siblings >> first ? first : cpu);
  }
  return {cores.begin(), cores.end()};
}

/// Asked for every processor, the kernel grants those of the job's cpuset.
cpu_set_t widest_affinity() {
  const cpu_set_t own = affinity();
  cpu_set_t all;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &all);
  if (sched_setaffinity(0, sizeof all, &all) != 0) return own;
  all = affinity();
  require(sched_setaffinity(0, sizeof own, &own) == 0, "sched_setaffinity failed");
  return all;
}

int usable_cores() {
  auto usable = static_cast<std::int64_t>(cores_in(widest_affinity()).size());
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
  for (const int core : cores_in(affinity())) mine.push_back({cluster.rank(), core});

  std::vector<Cores> bindings;
  int last_rank = -1;
  for (const auto [rank, core] : cluster.gather(mine)) {
    if (cluster.node_of(rank) != cluster.node()) continue;
    if (std::exchange(last_rank, rank) != rank) bindings.emplace_back();
    bindings.back().push_back(core);
  }
  return divide_cores(bindings, cluster.node_rank(), usable_cores());
}

Cores bind_near(const std::string& pci_address, const Path& devices) {
  std::string list;
  std::ifstream(devices / pci_address / "local_cpulist") >> list;
  const cpu_set_t own = affinity();
  cpu_set_t near;
  CPU_ZERO(&near);
  for (const std::string& run : split(list, ',')) {
    const std::vector<std::string> ends = split(run, '-');
    const std::int64_t last =
        std::min<std::int64_t>(parse_integer(ends.back()).value_or(-1), CPU_SETSIZE - 1);
    for (std::int64_t cpu = parse_integer(ends.front()).value_or(0); cpu <= last; ++cpu) {
      if (CPU_ISSET(cpu, &own)) CPU_SET(cpu, &near);
    }
  }
  if (CPU_COUNT(&near) > 0)
    require(sched_setaffinity(0, sizeof near, &near) == 0, "sched_setaffinity failed");
  return cores_in(affinity());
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
