#include "voxtrain/cluster/communicators.hpp"

#include <algorithm>
#include <array>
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

}  // namespace voxtrain
