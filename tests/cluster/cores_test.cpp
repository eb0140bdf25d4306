
#include <thread>

#include "support/support.hpp"
#include "voxtrain/cluster/cores.hpp"

namespace voxtrain::testing {
namespace {

std::vector<int> threads_for(const std::vector<Cores>& bindings, int usable) {
  std::vector<int> threads(bindings.size());
  for (int rank = 0; rank < std::ssize(bindings); ++rank)
    threads[rank] = divide_cores(bindings, rank, usable).threads;
  return threads;
}

TEST(Cores, AreSharedWithoutOversubscription) {
  const Cores all{0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_EQ(threads_for({all, all, all}, 8), (std::vector{3, 3, 2}));
  EXPECT_EQ(threads_for({{0, 1, 2, 3}, {0, 1, 2, 3}, {4, 5, 6, 7}}, 8), (std::vector{2, 2, 4}));
  EXPECT_EQ(threads_for({all, all}, 4), (std::vector{2, 2}));
  EXPECT_EQ(threads_for({{0}, {0}, {0}}, 1), (std::vector{1, 1, 1}));
  EXPECT_EQ(divide_cores({{0}, {1}}, 0, 8).idle_on_node, 6);
  EXPECT_EQ(show_cores({0, 1, 2, 5, 7, 8}), "0-2,5,7-8");
}

TEST(Cores, ABindingNarrowsToThoseNearADevice) {
  const Cores own = bind_near("unknown");
  NEEDS("cores", own.size() >= 2 && own.back() < 32);
  // A node with a package for each of two cores, and a GPU at the second.
  const auto sets = [](unsigned cpus) {
    return concat(std::hex, " cpuset=\"0x", cpus, "\" complete_cpuset=\"0x", cpus,
                  R"(" nodeset="0x1" complete_nodeset="0x1")");
  };
  const auto package = [&](int cpu, const char* devices) {
    return concat("<object type=\"Package\"", sets(1U << cpu), R"(><object type="PU" os_index=")",
                  cpu, '"', sets(1U << cpu), "/>", devices, "</object>");
  };
  const unsigned both = 1U << own.front() | 1U << own.back();
  const Scratch scratch;
  write_atomically(
      scratch / "node.xml",
      concat(R"(<topology version="2.0"><object type="Machine")", sets(both),
             R"(><object type="NUMANode" os_index="0")", sets(both), "/>", package(own.front(), ""),
             package(own.back(), R"(<object type="PCIDev" pci_busid="0000:3b:00.0"/>)"),
             "</object></topology>"));
  ::setenv("HWLOC_XMLFILE", (scratch / "node.xml").c_str(), 1);
  ::setenv("HWLOC_THISSYSTEM", "1", 1);
  std::jthread([&] {
    EXPECT_EQ(bind_near("0000:5e:00.0").size(), 2U);
    EXPECT_EQ(bind_near("0000:3B:00.0"), Cores{own.back()});
    EXPECT_EQ(bind_near("unknown"), Cores{own.back()});
  }).join();
  for (const char* name : {"HWLOC_XMLFILE", "HWLOC_THISSYSTEM"}) ::unsetenv(name);
}

}  // namespace
}  // namespace voxtrain::testing
