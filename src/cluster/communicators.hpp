// The MPI objects behind a Cluster. Only code that calls MPI includes this.
#pragma once

#include <mpi.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <array>
#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/graph/mesh.hpp"
#include "watchdog.hpp"

namespace voxtrain {

void check_mpi(int status, const char* call);
#define VOXTRAIN_MPI(function, ...) ::voxtrain::check_mpi(function(__VA_ARGS__), #function)

inline int free_communicator(MPI_Comm communicator) { return MPI_Comm_free(&communicator); }
using Communicator = Handle<MPI_Comm, free_communicator>;

/// Finds the ranks that have died or stopped. A rank that has waited long for a collective asks
/// every other for a sign of life; those that are waiting too, or working, give one.
class RollCall {
 public:
  RollCall();

  /// Throws, naming them, if some ranks stay silent for `deadline_seconds`.
  void wait(std::span<MPI_Request> requests);
  /// Cheap enough to call between any two operations.
  void answer();
  void call_halt();
  [[nodiscard]] bool is_halted() const { return is_halted_; }

  double deadline_seconds = 600;
  std::vector<std::string> hosts;
  /// If there is one, it hears of every wait and answer.
  std::unique_ptr<Watchdog> watchdog;

 private:
  void send(int rank, int tag);
  void receive();

  Communicator communicator_;
  int rank_ = 0;
  std::vector<bool> silent_;
  bool is_halted_ = false;
  Stopwatch since_listening_;
};

struct Communicators;

class MpiGroup final : public RankGroup {
 public:
  /// Collective. The ranks that give the same colour make a group, in the order of their keys.
  MpiGroup(Communicators& of_cluster, int colour, int key = 0);

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  void start_sum(std::span<float> values) override;
  void start_sum_for(std::span<float> values, int owner) override;
  void start_broadcast(std::span<std::byte> bytes, int owner) override;
  void start_all_gather(std::span<std::byte> all) override;
  void start_send(std::span<const std::byte> bytes, int to) override;
  void start_receive(std::span<std::byte> bytes, int from) override;
  void wait() override;
  void progress();

 private:
  RollCall& roll_call_;
  Communicator communicator_;
  int rank_ = 0;
  int size_ = 0;
  std::vector<MPI_Request> started_;
};

/// Collective. Empty where the colour is MPI_UNDEFINED.
Communicator split_communicator(MPI_Comm whole, int colour, int key = 0);

struct Communicators {
  Communicator all;
  Communicator node;
  /// The first rank of each node; empty on the others.
  Communicator leaders;
  /// The whole job's, so that its ranks answer each other whichever cluster they work in.
  std::shared_ptr<RollCall> roll_call;
  std::array<std::unique_ptr<MpiGroup>, 3> groups;  ///< by `Mesh::Axis`

  /// Waits for the call that `start` begins with the request it is given.
  template <class Start>
  void complete(const Start& start) {
    MPI_Request request = MPI_REQUEST_NULL;
    start(&request);
    roll_call->wait({&request, 1});
  }

  void broadcast(std::span<std::byte> bytes, int root, MPI_Comm communicator);
};

}  // namespace voxtrain
