#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/files.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain {

enum class ExitStatus : std::uint8_t { done = 0, failed = 1, usage = 2, paused = 75 };

/// An error that every rank throws at the same point, so that it is printed once and the job can
/// end in order. Any other error aborts the job.
class SharedError : public Error {
 public:
  explicit SharedError(const std::string& message, ExitStatus exit_status = ExitStatus::failed)
      : Error(message), status(exit_status) {}
  ExitStatus status;
};

/// MPI, for the life of this object. Only the main thread may use it.
class MpiSession {
 public:
  MpiSession();
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession();
};

std::string mpi_version();
/// The transport components that Open MPI kept after start-up, such as "pml/ob1" and "btl/sm", as
/// its tool interface lists them. Empty for other MPI libraries.
std::vector<std::string> mpi_transports();

struct Communicators;

/// The ranks of the job, and the nodes they run on. No call waits for ever: ranks that are kept
/// waiting call the roll, and one that does not answer within the deadline is named in an error.
class Cluster final : public Mesh {
 public:
  /// `ranks_per_node` divides a machine into several nodes, for tests.
  explicit Cluster(int ranks_per_node = 0);
  /// Collective over `whole`. Its ranks that give the same colour, to work apart from the rest.
  Cluster(Cluster& whole, int colour);
  ~Cluster() override;

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return static_cast<int>(hosts_.size()); }
  [[nodiscard]] bool is_root() const { return rank_ == 0; }
  [[nodiscard]] const std::string& host_of(int rank) const { return hosts_.at(rank); }

  /// "rank 3 on node1"
  [[nodiscard]] std::string name_of(int rank) const {
    return concat("rank ", rank, " on ", host_of(rank));
  }
  /// This rank's run [first, last) of `count` items.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> share_of(std::int64_t count) const {
    return {count * rank_ / size(), count * (rank_ + 1) / size()};
  }

  [[nodiscard]] int node() const { return nodes_[rank_]; }
  [[nodiscard]] int node_of(int rank) const { return nodes_.at(rank); }
  [[nodiscard]] int node_count() const;
  /// Among the ranks of this node.
  [[nodiscard]] int node_rank() const;
  [[nodiscard]] int node_size() const;
  /// Those ranks' share of what is free on it.
  [[nodiscard]] std::int64_t node_memory() const;

  [[nodiscard]] double deadline() const;
  /// Also starts a watchdog for this rank itself.
  void enforce_deadline(double seconds);

  /// Runs `work` on every rank, and returns its result. If it throws on any rank, all throw the
  /// same SharedError. `work` may make no collective call but `progress`.
  template <class Work>
  auto together(const Work& work) {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      run_and_agree(work);
    } else {
      std::unique_ptr<std::invoke_result_t<Work>> result;
      run_and_agree([&] { result = std::make_unique<std::invoke_result_t<Work>>(work()); });
      return std::move(*result);
    }
  }

  /// Like `together`, but only rank 0 does the work.
  void on_root(const std::function<void()>& work);

  void barrier();
  /// From rank 0.
  void broadcast(std::span<std::byte> bytes);
  void sum(std::span<std::int64_t> values);

  /// Like `on_root`, and every rank gets the string or vector that `work` returns.
  template <class Work>
  auto from_root(const Work& work) {
    std::invoke_result_t<Work> result;
    on_root([&] { result = work(); });
    share(result);
    return result;
  }

  /// Rank 0's string or vector replaces the others'.
  template <class Container>
  void share(Container& values) {
    std::size_t count = values.size();
    broadcast(std::as_writable_bytes(std::span(&count, 1)));
    values.resize(count);
    broadcast(std::as_writable_bytes(std::span(values)));
  }
  void share(std::vector<std::string>& texts);

  /// Every rank's values, end to end in rank order.
  template <class Value>
  std::vector<Value> gather(const std::vector<Value>& mine) {
    static_assert(std::is_trivially_copyable_v<Value>);
    const Bytes bytes = gather_bytes(std::as_bytes(std::span(mine)));
    std::vector<Value> all(bytes.size() / sizeof(Value));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(all.data()));
    return all;
  }
  std::vector<std::string> gather(const std::vector<std::string>& mine);

  /// One value from each rank.
  template <class Value>
  std::vector<Value> gather_one(const Value& mine) {
    static_assert(std::is_trivially_copyable_v<Value>);
    std::vector<Value> all(size());
    gather_equal(std::as_bytes(std::span(&mine, 1)), reinterpret_cast<std::byte*>(all.data()));
    return all;
  }

  /// Makes each `parts` ranks one replica, within a node where it can. At first, each rank is one.
  void divide(int parts);
  bool has_parts_across_nodes();
  RankGroup& group(Axis axis) override;
  /// Also answers roll calls, so long work must call it now and then.
  void progress() override;

  /// For work with no collective call in it: the other ranks soon learn of it in `progress`.
  void call_halt();
  [[nodiscard]] bool is_halted() const;

  /// Prints `cause` with this rank's name, and ends the whole job at once.
  [[noreturn]] void abort(const std::string& cause) const;

  /// For the layers that hand MPI objects to a library; see communicators.hpp.
  [[nodiscard]] Communicators& communicators() { return *communicators_; }

 private:
  void find_nodes(int ranks_per_node);
  void run_and_agree(const std::function<void()>& work);
  Bytes gather_bytes(std::span<const std::byte> mine);
  void gather_equal(std::span<const std::byte> mine, std::byte* all);

  std::unique_ptr<Communicators> communicators_;
  int rank_ = 0;
  std::vector<std::string> hosts_;
  std::vector<int> nodes_;
  int job_ranks_on_node_ = 1;
};

}  // namespace voxtrain
