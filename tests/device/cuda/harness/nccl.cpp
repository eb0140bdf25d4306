// NCCL over MPI. Before each collective, the ranks compare what they asked for.
#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iostream>
#include <map>
#include <utility>
#include <vector>

#include "harness.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

struct ncclComm {  // NOLINT(readability-identifier-naming)
  int size = 1;
  int rank = 0;
  MPI_Comm ranks = MPI_COMM_NULL;
  std::int64_t sums = 0;
  double sent_bytes = 0;  ///< by collectives, round a ring
  bool blocks = false;
  int polls_until_ready = 0;
  ncclResult_t error = ncclSuccess;
};

namespace voxtrain::harness {
namespace {

std::string last_error;
bool has_peers = false;
bool is_in_group = false;
ncclComm_t grouped = nullptr;

struct Message {
  void* bytes;
  std::size_t count;
  int peer;
  bool is_sent;
};
std::vector<Message> messages;
cudaStream_t message_stream = nullptr;

int world_rank() {
  int is_started = 0;
  int rank = 0;
  require(MPI_Initialized(&is_started) == MPI_SUCCESS &&
              (is_started == 0 || MPI_Comm_rank(MPI_COMM_WORLD, &rank) == MPI_SUCCESS),
          "MPI_Comm_rank failed");
  return rank;
}

/// On one machine, the ranks of every group follow each other.
bool join_ranks(int first, int size, MPI_Comm* joined) {
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group members = MPI_GROUP_NULL;
  int range[][3] = {{first, first + size - 1, 1}};
  return MPI_Comm_group(MPI_COMM_WORLD, &world) == MPI_SUCCESS &&
         MPI_Group_range_incl(world, 1, range, &members) == MPI_SUCCESS &&
         MPI_Comm_create_group(MPI_COMM_WORLD, members, 0, joined) == MPI_SUCCESS &&
         MPI_Group_free(&members) == MPI_SUCCESS && MPI_Group_free(&world) == MPI_SUCCESS;
}

/// A non-blocking communicator's calls are not over when they return.
ncclResult_t in_progress(ncclComm_t communicator) {
  if (communicator->blocks) return ncclSuccess;
  communicator->polls_until_ready = 2;
  return ncclInProgress;
}

ncclResult_t refuse(const std::string& what) {
  last_error = what;
  return ncclInvalidUsage;
}

int version() {
  return static_cast<int>(environment_integer("HARNESS_NCCL_VERSION").value_or(NCCL_VERSION_CODE));
}

ncclResult_t get_version(int* code) {
  *code = version();
  return ncclSuccess;
}

ncclResult_t get_unique_id(ncclUniqueId* id) {
  concat("made by rank ", world_rank()).copy(id->internal, sizeof id->internal);
  return ncclSuccess;
}

ncclResult_t init_rank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank,
                       ncclConfig_t* config) {
  const int first = world_rank() - rank;
  if (id.internal != concat("made by rank ", first))
    return refuse("an id that the group's first rank did not make");
  const bool blocks = config->blocking != 0;
  if (blocks != (version() / 100 == 226))
    return refuse(blocks ? "a blocking communicator, which cannot be aborted safely"
                         : "a non-blocking communicator, which hangs in this release");
  if (size > 1 && settings().visible_gpus == 1 && !environment("HARNESS_FIRST_GPU") && rank == 1 &&
      !environment("NCCL_HOSTID"))
    return refuse("Duplicate GPU detected");
  *communicator = new ncclComm{.size = size, .rank = rank, .blocks = blocks};
  has_peers = has_peers || size > 1;
  if (size > 1 && !join_ranks(first, size, &(*communicator)->ranks)) return ncclSystemError;
  return in_progress(*communicator);
}

ncclResult_t get_async_error(ncclComm_t communicator, ncclResult_t* state) {
  *state = communicator->polls_until_ready > 0 ? ncclInProgress : communicator->error;
  communicator->polls_until_ready = std::max(communicator->polls_until_ready - 1, 0);
  return ncclSuccess;
}

std::map<ncclComm_t, std::shared_ptr<Task>> last_launches;

/// Queues one of NCCL's kernels, unless it could hang on real GPUs.
ncclResult_t launch(ncclComm_t communicator, cudaStream_t stream, std::function<void()> work) {
  if (is_capturing() && environment("NCCL_GRAPH_REGISTER") != "0")
    return refuse("a captured call with registered buffers, which can hang across nodes");
  const bool keeps_order = version() >= 22600 && environment("NCCL_LAUNCH_ORDER_IMPLICIT") == "1";
  for (const auto& [other, task] : last_launches) {
    if (other != communicator && !keeps_order && may_overlap(stream, task))
      return refuse("two communicators at work in no order, which can deadlock");
  }
  ++counts().kernels;
  if (enqueue(stream, std::move(work)) != cudaSuccess) return ncclUnhandledCudaError;
  last_launches[communicator] = last_task_of(stream);
  return ncclSuccess;
}

struct Call {
  enum class Kind : std::uint8_t { all_reduce, reduce, broadcast };
  Kind kind;
  /// Ranks that capture while others do not would deadlock on real GPUs.
  bool was_captured;
  int count;
  int root;

  bool operator==(const Call&) const = default;
};

int run_over_mpi(ncclComm_t communicator, const Call& call, void* values) {
  const auto [kind, was_captured, count, root] = call;
  const int size = communicator->size;
  const double floats = 1.0 * sizeof(float) * count;
  MPI_Comm ranks = communicator->ranks;
  if (kind == Call::Kind::all_reduce) {
    communicator->sent_bytes += 2 * floats * (size - 1) / size;
    return MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, ranks);
  }
  if (kind == Call::Kind::reduce) {
    const bool is_root = communicator->rank == root;
    communicator->sent_bytes += is_root ? 0 : floats;
    return MPI_Reduce(is_root ? MPI_IN_PLACE : values, is_root ? values : nullptr, count, MPI_FLOAT,
                      MPI_SUM, root, ranks);
  }
  communicator->sent_bytes += (communicator->rank + 1) % size == root ? 0 : count;
  return MPI_Bcast(values, count, MPI_BYTE, root, ranks);
}

void run_call(ncclComm_t communicator, const Call& call, void* values) {
  if (communicator->size == 1 || communicator->error != ncclSuccess) return;
  if (++communicator->sums >= 20 && !settings().nccl_fault.empty()) {
    last_error = "a link that the harness cut";
    if (settings().nccl_fault == "error") communicator->error = ncclRemoteError;
    hang();
    return;
  }
  std::vector<Call> calls(communicator->size);
  require(MPI_Allgather(&call, sizeof call, MPI_BYTE, calls.data(), sizeof call, MPI_BYTE,
                        communicator->ranks) == MPI_SUCCESS,
          "MPI_Allgather failed");
  if (std::ranges::count(calls, call) != communicator->size) {
    communicator->error = refuse("the ranks' collectives do not match");
    return;
  }
  require(run_over_mpi(communicator, call, values) == MPI_SUCCESS, "an MPI collective failed");
}

ncclResult_t start(Call::Kind kind, const void* from, void* to, std::size_t count,
                   ncclDataType_t type, int root, ncclComm_t communicator, cudaStream_t stream) {
  if (communicator->polls_until_ready > 0) return refuse("a call before the last one was over");
  const bool adds = kind != Call::Kind::broadcast;
  if (from != to || type != (adds ? ncclFloat : ncclUint8))
    return refuse("a collective that the harness does not model");
  if (root < 0 || root >= communicator->size) return refuse("a root that is no rank");
  if (!is_device_memory(to, count * (adds ? sizeof(float) : 1)))
    return refuse("a buffer outside device memory");
  const Call call{kind, is_capturing(), static_cast<int>(count), root};
  if (const auto status = launch(communicator, stream, [=] { run_call(communicator, call, to); });
      status != ncclSuccess)
    return status;
  if (!is_in_group) return in_progress(communicator);
  grouped = communicator;
  return ncclSuccess;
}

ncclResult_t all_reduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  if (operation != ncclSum) return refuse("a reduction that the harness does not model");
  counts().largest_sum = std::max(counts().largest_sum, count);
  return start(Call::Kind::all_reduce, from, to, count, type, 0, communicator, stream);
}

ncclResult_t reduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                    ncclRedOp_t operation, int root, ncclComm_t communicator, cudaStream_t stream) {
  if (operation != ncclSum) return refuse("a reduction that the harness does not model");
  return start(Call::Kind::reduce, from, to, count, type, root, communicator, stream);
}

ncclResult_t broadcast(const void* from, void* to, std::size_t count, ncclDataType_t type, int root,
                       ncclComm_t communicator, cudaStream_t stream) {
  return start(Call::Kind::broadcast, from, to, count, type, root, communicator, stream);
}

void run_messages(ncclComm_t communicator, const std::vector<Message>& all, bool was_captured) {
  if (communicator->error != ncclSuccess) return;
  std::vector<MPI_Request> requests;
  std::vector<std::size_t> expected;
  std::array<std::vector<Message>, 2> own;
  for (const Message& message : all) {
    if (message.peer == communicator->rank) {
      own[message.is_sent ? 0 : 1].push_back(message);
      continue;
    }
    // A rank that captures while its peer does not would deadlock on real GPUs, and so it does
    // here.
    const int tag = was_captured ? 1 : 0;
    const auto count = static_cast<int>(message.count);
    MPI_Request& request = requests.emplace_back();
    expected.push_back(message.is_sent ? 0 : message.count);
    require((message.is_sent ? MPI_Isend(message.bytes, count, MPI_BYTE, message.peer, tag,
                                         communicator->ranks, &request)
                             : MPI_Irecv(message.bytes, count, MPI_BYTE, message.peer, tag,
                                         communicator->ranks, &request)) == MPI_SUCCESS,
            "an MPI message failed");
  }
  bool do_match = std::ranges::equal(own[0], own[1], {}, &Message::count, &Message::count);
  for (std::size_t i = 0; do_match && i < own[0].size(); ++i)
    std::memcpy(own[1][i].bytes, own[0][i].bytes, own[0][i].count);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    MPI_Status status;
    int count = 0;
    do_match = MPI_Wait(&requests[i], &status) == MPI_SUCCESS && do_match &&
               (expected[i] == 0 || (MPI_Get_count(&status, MPI_BYTE, &count) == MPI_SUCCESS &&
                                     std::cmp_equal(count, expected[i])));
  }
  if (!do_match) communicator->error = refuse("the ranks' messages do not match");
}

ncclResult_t add_message(const Message& message, ncclDataType_t type, ncclComm_t communicator,
                         cudaStream_t stream) {
  if (communicator->polls_until_ready > 0) return refuse("a call before the last one was over");
  if (!is_in_group) return refuse("a message outside a group, which may deadlock");
  if (type != ncclUint8) return refuse("a message that the harness does not model");
  if (message.peer < 0 || message.peer >= communicator->size) return refuse("a message to no rank");
  if (!is_device_memory(message.bytes, message.count))
    return refuse("a buffer outside device memory");
  messages.push_back(message);
  message_stream = stream;
  grouped = communicator;
  return ncclSuccess;
}

ncclResult_t send_message(const void* from, std::size_t count, ncclDataType_t type, int peer,
                          ncclComm_t communicator, cudaStream_t stream) {
  return add_message({const_cast<void*>(from), count, peer, true}, type, communicator, stream);
}

ncclResult_t receive_message(void* to, std::size_t count, ncclDataType_t type, int peer,
                             ncclComm_t communicator, cudaStream_t stream) {
  return add_message({to, count, peer, false}, type, communicator, stream);
}

ncclResult_t start_group() {
  return std::exchange(is_in_group, true) ? refuse("a group within a group") : ncclSuccess;
}

ncclResult_t end_group() {
  if (!std::exchange(is_in_group, false)) return refuse("the end of no group");
  if (!messages.empty()) {
    const auto run = [communicator = grouped, all = std::exchange(messages, {}),
                      was_captured = is_capturing()] {
      run_messages(communicator, all, was_captured);
    };
    if (const auto status = launch(grouped, message_stream, run); status != ncclSuccess)
      return status;
  }
  return grouped != nullptr ? in_progress(std::exchange(grouped, nullptr)) : ncclSuccess;
}

ncclResult_t finalize(ncclComm_t communicator) {
  drain_streams();
  return in_progress(communicator);
}

ncclResult_t destroy(ncclComm_t communicator) {
  if (environment("HARNESS_COUNTS_BYTES"))
    std::cerr << concat("the harness sent ", fixed(communicator->sent_bytes, 0), " bytes\n");
  last_launches.erase(communicator);
  const bool is_freed =
      communicator->size == 1 || MPI_Comm_free(&communicator->ranks) == MPI_SUCCESS;
  delete communicator;
  return is_freed ? ncclSuccess : ncclSystemError;
}

ncclResult_t abort_communicator(ncclComm_t communicator) {
  communicator->error = ncclInvalidUsage;
  return ncclSuccess;
}

const char* get_last_error(ncclComm_t /*communicator*/) { return last_error.c_str(); }

}  // namespace

void* nccl_symbol(const std::string& name, void* real) {
  const std::map<std::string, void*> ours{STAND_IN(ncclGetUniqueId, get_unique_id),
                                          STAND_IN(ncclCommInitRankConfig, init_rank),
                                          STAND_IN(ncclCommGetAsyncError, get_async_error),
                                          STAND_IN(ncclAllReduce, all_reduce),
                                          STAND_IN(ncclReduce, reduce),
                                          STAND_IN(ncclBroadcast, broadcast),
                                          STAND_IN(ncclSend, send_message),
                                          STAND_IN(ncclRecv, receive_message),
                                          STAND_IN(ncclGroupStart, start_group),
                                          STAND_IN(ncclGroupEnd, end_group),
                                          STAND_IN(ncclGetVersion, get_version),
                                          STAND_IN(ncclCommFinalize, finalize),
                                          STAND_IN(ncclCommDestroy, destroy),
                                          STAND_IN(ncclCommAbort, abort_communicator),
                                          STAND_IN(ncclGetLastError, get_last_error)};
  return real != nullptr && ours.contains(name) ? ours.at(name) : real;
}

}  // namespace voxtrain::harness

// A real GPU works while its host waits for MPI, and another rank may be waiting for that work.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" int __real_MPI_Testall(int count, MPI_Request* requests, int* done,
                                  MPI_Status* statuses);

extern "C" int __wrap_MPI_Testall(int count, MPI_Request* requests, int* done,
                                  MPI_Status* statuses) {
  static int fruitless_polls = 0;
  const int status = __real_MPI_Testall(count, requests, done, statuses);
  fruitless_polls = *done != 0 ? 0 : fruitless_polls + 1;
  if (voxtrain::harness::has_peers && fruitless_polls == 20000) voxtrain::harness::drain_streams();
  return status;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
