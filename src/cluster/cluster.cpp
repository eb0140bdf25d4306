#include "voxtrain/cluster/cluster.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <new>

#include "communicators.hpp"
#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

std::vector<char> flatten(const std::vector<std::string>& texts) {
  std::vector<char> letters;
  for (const std::string& text : texts) {
    std::ranges::replace_copy(text, std::back_inserter(letters), '\0', '?');
    letters.push_back('\0');
  }
  return letters;
}

std::vector<std::string> unflatten(const std::vector<char>& letters) {
  std::vector<std::string> texts = split({letters.data(), letters.size()}, '\0');
  texts.pop_back();
  return texts;
}

}  // namespace

Cluster::Cluster(int ranks_per_node) : communicators_(std::make_unique<Communicators>()) {
  communicators_->all = split_communicator(MPI_COMM_WORLD, 0);
  communicators_->roll_call = std::make_shared<RollCall>();
  find_nodes(ranks_per_node);
  communicators_->roll_call->hosts = hosts_;
  job_ranks_on_node_ = node_size();
}

Cluster::Cluster(Cluster& whole, int colour)
    : communicators_(std::make_unique<Communicators>()),
      job_ranks_on_node_(whole.job_ranks_on_node_) {
  communicators_->all = split_communicator(whole.communicators_->all.get(), colour);
  communicators_->roll_call = whole.communicators_->roll_call;
  find_nodes(0);
}

void Cluster::find_nodes(int ranks_per_node) {
  MPI_Comm all = communicators_->all.get();
  int size = 0;
  VOXTRAIN_MPI(MPI_Comm_rank, all, &rank_);
  VOXTRAIN_MPI(MPI_Comm_size, all, &size);
  hosts_.resize(size);
  hosts_ = gather(std::vector{host_name()});

  MPI_Comm machine = MPI_COMM_NULL;
  VOXTRAIN_MPI(MPI_Comm_split_type, all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  communicators_->node = Communicator(machine);
  if (ranks_per_node > 0)
    communicators_->node = split_communicator(machine, rank_ / ranks_per_node);
  int leader = rank_;
  VOXTRAIN_MPI(MPI_Bcast, &leader, 1, MPI_INT, 0, communicators_->node.get());
  communicators_->leaders = split_communicator(all, leader == rank_ ? 0 : MPI_UNDEFINED);
  int count = 0;
  for (const int leader_of_next : gather_one(leader)) {
    nodes_.push_back(leader_of_next == static_cast<int>(nodes_.size()) ? count++
                                                                       : nodes_[leader_of_next]);
  }
  communicators_->groups.front() = std::make_unique<MpiGroup>(*communicators_, 0);
  divide(1);
}

Cluster::~Cluster() = default;

int Cluster::node_count() const { return std::ranges::max(nodes_) + 1; }

int Cluster::node_rank() const {
  return static_cast<int>(std::count(nodes_.begin(), nodes_.begin() + rank_, node()));
}

int Cluster::node_size() const { return static_cast<int>(std::ranges::count(nodes_, node())); }

std::int64_t Cluster::node_memory() const {
  return available_memory() / job_ranks_on_node_ * node_size();
}

double Cluster::deadline() const { return communicators_->roll_call->deadline_seconds; }

void Cluster::enforce_deadline(double seconds) {
  RollCall& roll_call = *communicators_->roll_call;
  roll_call.deadline_seconds = seconds;
  roll_call.watchdog = std::make_unique<Watchdog>(name_of(rank_), seconds);
}

void Cluster::run_and_agree(const std::function<void()>& work) {
  ExitStatus status = ExitStatus::failed;
  std::vector<std::string> message;
  try {
    work();
    status = ExitStatus::done;
  } catch (const UsageError& error) {
    status = ExitStatus::usage;
    message = {error.what()};
  } catch (const std::bad_alloc&) {
    message = {concat(name_of(rank_),
                      " ran out of memory; give the job more, or run fewer ranks on each node")};
  } catch (const std::exception& error) {
    message = {error.what()};
  }
  const auto statuses = gather_one(status);
  const auto first =
      std::ranges::find_if(statuses, [](ExitStatus other) { return other != ExitStatus::done; });
  if (first == statuses.end()) return;
  if (first - statuses.begin() != rank_) message.clear();
  throw SharedError(gather(message).front(), *first);
}

void Cluster::on_root(const std::function<void()>& work) {
  run_and_agree([&] {
    if (is_root()) work();
  });
}

void Cluster::barrier() {
  communicators_->complete([&](MPI_Request* request) {
    VOXTRAIN_MPI(MPI_Ibarrier, communicators_->all.get(), request);
  });
}

void Cluster::broadcast(std::span<std::byte> bytes) {
  communicators_->broadcast(bytes, 0, communicators_->all.get());
}

void Cluster::sum(std::span<std::int64_t> values) {
  communicators_->complete([&](MPI_Request* request) {
    VOXTRAIN_MPI(MPI_Iallreduce, MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                 MPI_INT64_T, MPI_SUM, communicators_->all.get(), request);
  });
}

void Cluster::share(std::vector<std::string>& texts) {
  std::vector<char> letters = flatten(texts);
  share(letters);
  texts = unflatten(letters);
}

std::vector<std::string> Cluster::gather(const std::vector<std::string>& mine) {
  return unflatten(gather(flatten(mine)));
}

void Cluster::gather_equal(std::span<const std::byte> mine, std::byte* all) {
  const auto count = static_cast<int>(mine.size());
  communicators_->complete([&](MPI_Request* request) {
    VOXTRAIN_MPI(MPI_Iallgather, mine.data(), count, MPI_BYTE, all, count, MPI_BYTE,
                 communicators_->all.get(), request);
  });
}

Bytes Cluster::gather_bytes(std::span<const std::byte> mine) {
  std::vector<int> counts;
  std::vector<int> starts;
  std::size_t total = 0;
  for (const std::size_t count : gather_one(mine.size())) {
    counts.push_back(static_cast<int>(count));
    starts.push_back(static_cast<int>(total));
    total += count;
  }
  require<SharedError>(total <= std::numeric_limits<int>::max(),
                       "the ranks have over 2 GiB of records to exchange; split the dataset");
  Bytes all(total);
  if (total == 0) return all;
  communicators_->complete([&](MPI_Request* request) {
    VOXTRAIN_MPI(MPI_Iallgatherv, mine.data(), counts[rank_], MPI_BYTE, all.data(), counts.data(),
                 starts.data(), MPI_BYTE, communicators_->all.get(), request);
  });
  return all;
}

void Cluster::divide(int parts) {
  require<SharedError>(size() % parts == 0, parts, " parts do not divide ",
                       counted(size(), "rank"));
  auto& [all, replicas, of_sample] = communicators_->groups;
  if (of_sample && of_sample->size() == parts) return;
  // Node by node, however the launcher numbered them.
  const auto place = static_cast<int>(
      node_rank() + std::ranges::count_if(nodes_, [&](int other) { return other < node(); }));
  replicas = std::make_unique<MpiGroup>(*communicators_, place % parts, place);
  of_sample = std::make_unique<MpiGroup>(*communicators_, place / parts, place);
}

bool Cluster::has_parts_across_nodes() {
  std::vector<int> first_nodes(replicas(), -1);
  const std::vector<int> replica_of = gather_one(replica());
  for (int rank = 0; rank < size(); ++rank) {
    int& first = first_nodes[replica_of[rank]];
    if (first < 0) first = node_of(rank);
    if (first != node_of(rank)) return true;
  }
  return false;
}

RankGroup& Cluster::group(Axis axis) { return *communicators_->groups.at(static_cast<int>(axis)); }

void Cluster::progress() {
  communicators_->roll_call->answer();
  for (const auto& each : communicators_->groups) each->progress();
}

void Cluster::call_halt() { communicators_->roll_call->call_halt(); }

bool Cluster::is_halted() const { return communicators_->roll_call->is_halted(); }

void Cluster::abort(const std::string& cause) const {
  std::cerr << concat("voxtrain: ", size() > 1 ? name_of(rank_) + ": " : "", cause, '\n');
  if (communicators_->roll_call->hosts.size() > 1)
    MPI_Abort(MPI_COMM_WORLD, static_cast<int>(ExitStatus::failed));
  std::_Exit(static_cast<int>(ExitStatus::failed));
}

}  // namespace voxtrain
