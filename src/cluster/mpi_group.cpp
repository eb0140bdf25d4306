#include <limits>

#include "voxtrain/base/error.hpp"
#include "voxtrain/cluster/communicators.hpp"

namespace voxtrain {
namespace {

int mpi_count(std::size_t count) {
  require(count <= std::numeric_limits<int>::max(), "one message cannot hold ", count, " elements");
  return static_cast<int>(count);
}

}  // namespace

Communicator split_communicator(MPI_Comm whole, int colour, int key) {
  MPI_Comm part = MPI_COMM_NULL;
  VOXTRAIN_MPI(MPI_Comm_split, whole, colour, key, &part);
  return part == MPI_COMM_NULL ? Communicator() : Communicator(part);
}

MpiGroup::MpiGroup(Communicators& of_cluster, int colour, int key)
    : roll_call_(*of_cluster.roll_call),
      communicator_(split_communicator(of_cluster.all.get(), colour, key)) {
  VOXTRAIN_MPI(MPI_Comm_rank, communicator_.get(), &rank_);
  VOXTRAIN_MPI(MPI_Comm_size, communicator_.get(), &size_);
}

void MpiGroup::start_sum(std::span<float> values) {
  VOXTRAIN_MPI(MPI_Iallreduce, MPI_IN_PLACE, values.data(), mpi_count(values.size()), MPI_FLOAT,
               MPI_SUM, communicator_.get(), &started_.emplace_back());
}

void MpiGroup::start_sum_for(std::span<float> values, int owner) {
  const bool is_owner = owner == rank_;
  VOXTRAIN_MPI(MPI_Ireduce, is_owner ? MPI_IN_PLACE : values.data(),
               is_owner ? values.data() : nullptr, mpi_count(values.size()), MPI_FLOAT, MPI_SUM,
               owner, communicator_.get(), &started_.emplace_back());
}

void MpiGroup::start_broadcast(std::span<std::byte> bytes, int owner) {
  VOXTRAIN_MPI(MPI_Ibcast, bytes.data(), mpi_count(bytes.size()), MPI_BYTE, owner,
               communicator_.get(), &started_.emplace_back());
}

void MpiGroup::start_all_gather(std::span<std::byte> all) {
  VOXTRAIN_MPI(MPI_Iallgather, MPI_IN_PLACE, 0, MPI_BYTE, all.data(), mpi_count(all.size() / size_),
               MPI_BYTE, communicator_.get(), &started_.emplace_back());
}

void MpiGroup::start_send(std::span<const std::byte> bytes, int to) {
  VOXTRAIN_MPI(MPI_Isend, bytes.data(), mpi_count(bytes.size()), MPI_BYTE, to, 0,
               communicator_.get(), &started_.emplace_back());
}

void MpiGroup::start_receive(std::span<std::byte> bytes, int from) {
  VOXTRAIN_MPI(MPI_Irecv, bytes.data(), mpi_count(bytes.size()), MPI_BYTE, from, 0,
               communicator_.get(), &started_.emplace_back());
}

void MpiGroup::progress() {
  // A call moves each on by one message at most, and the next chance may be far off.
  constexpr int calls = 32;
  for (int call = 0; call < calls && !started_.empty(); ++call) {
    int done = 0;
    VOXTRAIN_MPI(MPI_Testall, mpi_count(started_.size()), started_.data(), &done,
                 MPI_STATUSES_IGNORE);
    if (done != 0) started_.clear();
  }
}

void MpiGroup::wait() {
  if (started_.empty()) return;
  roll_call_.wait(started_);
  started_.clear();
}

}  // namespace voxtrain
