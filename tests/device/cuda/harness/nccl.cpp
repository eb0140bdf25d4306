// NCCL over MPI. Before each collective, the ranks compare what they asked for.
#include <mpi.h>
#include <nccl.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "harness.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"

struct ncclComm {  // NOLINT(readability-identifier-naming)
  int size = 1;
  MPI_Comm ranks = MPI_COMM_NULL;
  std::int64_t sums = 0;
  bool blocks = false;
  int polls_until_ready = 0;
  ncclResult_t error = ncclSuccess;
};

namespace voxtrain::harness {
namespace {

constexpr std::string_view unique_id = "made by rank 0";
std::string last_error;
bool has_peers = false;
bool is_in_group = false;
ncclComm_t grouped = nullptr;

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
  unique_id.copy(id->internal, unique_id.size());
  return ncclSuccess;
}

ncclResult_t init_rank(ncclComm_t* communicator, int size, ncclUniqueId id, int rank,
                       ncclConfig_t* config) {
  if (id.internal != unique_id) return refuse("an id that rank 0 did not make");
  const bool blocks = config->blocking != 0;
  if (blocks != (version() / 100 == 226))
    return refuse(blocks ? "a blocking communicator, which cannot be aborted safely"
                         : "a non-blocking communicator, which hangs in this release");
  if (size > 1 && settings().visible_gpus == 1 && !environment("HARNESS_FIRST_GPU") && rank == 1 &&
      !environment("NCCL_HOSTID"))
    return refuse("Duplicate GPU detected");
  *communicator = new ncclComm{.size = size, .blocks = blocks};
  has_peers = size > 1;
  if (has_peers && MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &(*communicator)->ranks) != MPI_SUCCESS)
    return ncclSystemError;
  return in_progress(*communicator);
}

ncclResult_t get_async_error(ncclComm_t communicator, ncclResult_t* state) {
  *state = communicator->polls_until_ready > 0 ? ncclInProgress : communicator->error;
  communicator->polls_until_ready = std::max(communicator->polls_until_ready - 1, 0);
  return ncclSuccess;
}

/// Whether it was captured, its count, and the rank that sends, or `all_add`.
using Call = std::array<std::int64_t, 3>;
constexpr int all_add = -1;

void run_call(ncclComm_t communicator, const Call& call, float* values) {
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
  const auto count = static_cast<int>(call[1]);
  require((call[2] == all_add
               ? MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_FLOAT, MPI_SUM, communicator->ranks)
               : MPI_Bcast(values, count, MPI_FLOAT, static_cast<int>(call[2]),
                           communicator->ranks)) == MPI_SUCCESS,
          "an MPI collective failed");
}

ncclResult_t start(const void* from, void* to, std::size_t count, ncclDataType_t type, int sender,
                   ncclComm_t communicator, cudaStream_t stream) {
  if (communicator->polls_until_ready > 0) return refuse("a call before the last one was over");
  if (from != to || type != ncclFloat)
    return refuse("a collective that the harness does not model");
  if (!is_device_memory(to, count * sizeof(float))) return refuse("a buffer outside device memory");
  // Ranks that capture while others do not would deadlock on real GPUs.
  const Call call{is_capturing() ? 1 : 0, static_cast<std::int64_t>(count), sender};
  ++counts().kernels;
  if (enqueue(stream, [=] { run_call(communicator, call, static_cast<float*>(to)); }) !=
      cudaSuccess)
    return ncclUnhandledCudaError;
  if (!is_in_group) return in_progress(communicator);
  grouped = communicator;
  return ncclSuccess;
}

ncclResult_t all_reduce(const void* from, void* to, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  if (operation != ncclSum) return refuse("a reduction that the harness does not model");
  counts().largest_sum = std::max(counts().largest_sum, count);
  return start(from, to, count, type, all_add, communicator, stream);
}

ncclResult_t start_group() {
  return std::exchange(is_in_group, true) ? refuse("a group within a group") : ncclSuccess;
}

ncclResult_t end_group() {
  if (!std::exchange(is_in_group, false)) return refuse("the end of no group");
  return grouped != nullptr ? in_progress(std::exchange(grouped, nullptr)) : ncclSuccess;
}

ncclResult_t finalize(ncclComm_t communicator) {
  drain_streams();
  return in_progress(communicator);
}

ncclResult_t destroy(ncclComm_t communicator) {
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
                                          STAND_IN(ncclBroadcast, start),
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
