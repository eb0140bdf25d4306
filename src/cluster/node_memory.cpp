#include "voxtrain/cluster/node_memory.hpp"

#include <algorithm>
#include <exception>

#include "communicators.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {

struct NodeMemory::Window {
  MPI_Win handle = MPI_WIN_NULL;
};

std::int64_t shareable_memory() {
  std::error_code error;
  const auto space = std::filesystem::space("/dev/shm", error);
  return error ? available_memory()
               : std::min<std::int64_t>(available_memory(),
                                        static_cast<std::int64_t>(space.available));
}

NodeMemory::NodeMemory(Cluster& cluster, std::size_t bytes)
    : cluster_(cluster), window_(std::make_unique<Window>()) {
  cluster.barrier();  // it has a deadline, and the allocation has none
  void* base = nullptr;
  const auto mine = static_cast<MPI_Aint>(cluster.node_rank() == 0 ? bytes : 0);
  VOXTRAIN_MPI(MPI_Win_allocate_shared, mine, 1, MPI_INFO_NULL, cluster.communicators().node.get(),
               static_cast<void*>(&base), &window_->handle);
  MPI_Aint size = 0;
  int unit = 0;
  VOXTRAIN_MPI(MPI_Win_shared_query, window_->handle, 0, &size, &unit, static_cast<void*>(&base));
  VOXTRAIN_MPI(MPI_Win_lock_all, MPI_MODE_NOCHECK, window_->handle);
  bytes_ = {static_cast<std::byte*>(base), bytes};
}

NodeMemory::~NodeMemory() {
  // Freeing is collective, and a rank that is failing alone would wait in it for ever.
  if (std::uncaught_exceptions() > 0) return;
  MPI_Win_unlock_all(window_->handle);
  MPI_Win_free(&window_->handle);
}

void NodeMemory::synchronise() {
  VOXTRAIN_MPI(MPI_Win_sync, window_->handle);
  cluster_.barrier();
  VOXTRAIN_MPI(MPI_Win_sync, window_->handle);
}

void NodeMemory::exchange(std::span<const std::size_t> bounds) {
  synchronise();
  Communicators& mpi = cluster_.communicators();
  for (int node = 0; mpi.leaders && node < cluster_.node_count(); ++node) {
    mpi.broadcast(bytes_.subspan(bounds[node], bounds[node + 1] - bounds[node]), node,
                  mpi.leaders.get());
  }
  synchronise();
}

}  // namespace voxtrain
