#include "communicators.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <thread>

#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

constexpr int question_tag = 1;
constexpr int answer_tag = 2;
constexpr int halt_tag = 3;

std::string name_ranks(const std::vector<bool>& chosen, const std::vector<std::string>& hosts) {
  constexpr std::size_t most = 8;
  std::vector<std::string> names;
  for (std::size_t rank = 0; rank < chosen.size(); ++rank) {
    if (chosen[rank])
      names.push_back(concat("rank ", rank, rank < hosts.size() ? " on " + hosts[rank] : ""));
  }
  if (names.size() > most) {
    names[most - 1] = concat("and ", names.size() - most + 1, " more");
    names.resize(most);
  }
  return join(names, ", ");
}

int mpi_count(std::size_t count) {
  require(count <= std::numeric_limits<int>::max(), "one message cannot hold ", count, " elements");
  return static_cast<int>(count);
}

}  // namespace

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  fail(call, " failed: ",
       MPI_Error_string(status, text.data(), &length) == MPI_SUCCESS ? text.data()
                                                                     : "unknown error");
}

RollCall::RollCall() {
  MPI_Comm copy = MPI_COMM_NULL;
  VOXTRAIN_MPI(MPI_Comm_dup, MPI_COMM_WORLD, &copy);
  communicator_ = Communicator(copy);
  int size = 0;
  VOXTRAIN_MPI(MPI_Comm_rank, copy, &rank_);
  VOXTRAIN_MPI(MPI_Comm_size, copy, &size);
  silent_.resize(size);
}

void RollCall::send(int rank, int tag) {
  MPI_Request request = MPI_REQUEST_NULL;
  VOXTRAIN_MPI(MPI_Isend, nullptr, 0, MPI_BYTE, rank, tag, communicator_.get(), &request);
  VOXTRAIN_MPI(MPI_Request_free, &request);
}

void RollCall::receive() {
  while (true) {
    int arrived = 0;
    MPI_Status message;
    VOXTRAIN_MPI(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, communicator_.get(), &arrived, &message);
    if (arrived == 0) return;
    VOXTRAIN_MPI(MPI_Recv, nullptr, 0, MPI_BYTE, message.MPI_SOURCE, message.MPI_TAG,
                 communicator_.get(), MPI_STATUS_IGNORE);
    silent_[message.MPI_SOURCE] = false;
    if (message.MPI_TAG == question_tag) send(message.MPI_SOURCE, answer_tag);
    if (message.MPI_TAG == halt_tag) call_halt();
  }
}

void RollCall::call_halt() {
  if (std::exchange(is_halted_, true)) return;
  // Through rank 0, so that a signal to all ranks does not have each write to all.
  if (rank_ != 0) return send(0, halt_tag);
  for (int rank = 1; rank < std::ssize(silent_); ++rank) send(rank, halt_tag);
}

void RollCall::answer() {
  if (watchdog) watchdog->note_progress();
  if (since_listening_.seconds() < 0.02) return;
  since_listening_.lap();
  receive();
}

void RollCall::wait(std::span<MPI_Request> requests) {
  const Stopwatch waiting;
  Stopwatch between_polls;
  // The first rank to speak aborts the job, so the message is seldom repeated.
  const double turn_to_speak = 0.5 * std::min(rank_, 10);
  double since_asking = 0;
  bool asked = false;
  while (true) {
    int done = 0;
    VOXTRAIN_MPI(MPI_Testall, static_cast<int>(requests.size()), requests.data(), &done,
                 MPI_STATUSES_IGNORE);
    answer();
    if (done != 0) return;

    // Time that this rank was itself suspended is not the others' fault.
    since_asking += std::min(between_polls.lap(), 1.0);
    const bool all_answered = !asked || std::ranges::count(silent_, true) == 0;
    if (all_answered && since_asking > deadline_seconds / 10) {
      for (int rank = 0; rank < static_cast<int>(silent_.size()); ++rank) {
        silent_[rank] = rank != rank_;
        if (silent_[rank]) send(rank, question_tag);
      }
      asked = true;
      since_asking = 0;
    } else if (!all_answered && since_asking > deadline_seconds + turn_to_speak) {
      fail("no sign of life for ", show_seconds(deadline_seconds), " from ",
           name_ranks(silent_, hosts),
           "; check that node and run the job again, or raise --deadline if it is only slow");
    }

    if (waiting.seconds() < 0.5) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

void Communicators::broadcast(std::span<std::byte> bytes, int root, MPI_Comm communicator) {
  constexpr std::size_t most = std::size_t{1} << 28U;  // counts are ints
  for (std::size_t first = 0; first < bytes.size(); first += most) {
    const auto count = static_cast<int>(std::min(most, bytes.size() - first));
    complete([&](MPI_Request* request) {
      VOXTRAIN_MPI(MPI_Ibcast, &bytes[first], count, MPI_BYTE, root, communicator, request);
    });
  }
}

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
