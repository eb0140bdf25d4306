#include "communicator.hpp"

#include <future>
#include <thread>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/stopwatch.hpp"

namespace voxtrain::cuda {
namespace {

void check_nccl(ncclResult_t status, const char* call) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  fail(call, " failed: ", nccl().ncclGetErrorString(status), " (", nccl().ncclGetLastError(nullptr),
       "); check the GPUs' links, and run again with NCCL_DEBUG=INFO to see more");
}

}  // namespace

void poll(Mesh& ranks, double deadline_seconds, const char* what,
          const std::function<bool()>& is_done) {
  Stopwatch between_polls;
  for (double waited = 0; !is_done(); std::this_thread::yield()) {
    ranks.progress();
    waited += std::min(between_polls.lap(), 1.0);  // time spent suspended does not count
    if (waited > deadline_seconds) {
      fail(what, " did not end within ", show_seconds(deadline_seconds),
           "; check the GPUs and their links and run the job again, or raise --deadline");
    }
  }
}

Communicator::Communicator(Mesh& ranks, Mesh::Axis axis, double deadline_seconds)
    : ranks_(ranks), deadline_seconds_(deadline_seconds) {
  RankGroup& group = ranks.group(axis);
  ncclUniqueId id{};
  if (group.rank() == 0) check_nccl(nccl().ncclGetUniqueId(&id), "ncclGetUniqueId");
  group.start_broadcast(std::as_writable_bytes(std::span(&id, 1)), 0);
  group.wait();
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  // NCCL 2.26 hangs at random without blocking (PyTorch's issue 153960). With it, a call that never
  // returns is left to the rank's watchdog.
  config.blocking = nccl_version_code() / 100 == 226 ? 1 : 0;
  try {
    finish(nccl().ncclCommInitRankConfig(&handle_, group.size(), id, group.rank(), &config),
           "ncclCommInitRankConfig");
  } catch (const Error&) {
    abort();
    throw;
  }
}

Communicator::~Communicator() {
  if (std::uncaught_exceptions() > 0) {
    abort();
    return;
  }
  try {
    finish(nccl().ncclCommFinalize(handle_), "ncclCommFinalize");
    check_nccl(nccl().ncclCommDestroy(handle_), "ncclCommDestroy");
  } catch (const std::exception&) {
    abort();  // the work is done, so a failure to part in order is not worth failing the job
  }
}

void Communicator::abort() noexcept try {
  if (handle_ == nullptr) return;
  // Aborting waits for any CUDA graph that holds the communicator, so it gets a thread and a limit.
  std::packaged_task<void()> task(
      [handle = handle_] { static_cast<void>(nccl().ncclCommAbort(handle)); });
  const std::future<void> aborted = task.get_future();
  std::thread(std::move(task)).detach();
  aborted.wait_for(std::chrono::seconds(5));
} catch (const std::exception&) {
  return;
}

bool Communicator::is_idle() const {
  ncclResult_t state = ncclSuccess;
  check_nccl(nccl().ncclCommGetAsyncError(handle_, &state), "ncclCommGetAsyncError");
  check_nccl(state, "NCCL");
  return state == ncclSuccess;
}

void Communicator::finish(ncclResult_t status, const char* call) {
  check_nccl(status, call);
  poll(ranks_, deadline_seconds_, call, [this] { return is_idle(); });
}

void Communicator::sum(float* values, std::span<const Share> shares, cudaStream_t stream) {
  check_nccl(nccl().ncclGroupStart(), "ncclGroupStart");
  for (const auto& [first, count, owner] : shares) {
    float* own = values + first;
    if (owner == Share::everyone) {
      check_nccl(nccl().ncclAllReduce(own, own, count, ncclFloat, ncclSum, handle_, stream),
                 "ncclAllReduce");
    } else {
      check_nccl(nccl().ncclReduce(own, own, count, ncclFloat, ncclSum, owner, handle_, stream),
                 "ncclReduce");
    }
  }
  finish(nccl().ncclGroupEnd(), "ncclGroupEnd");
}

void Communicator::broadcast(std::byte* values, std::size_t value_bytes,
                             std::span<const Share> shares, cudaStream_t stream) {
  check_nccl(nccl().ncclGroupStart(), "ncclGroupStart");
  for (const auto& [first, count, owner] : shares) {
    std::byte* own = values + first * value_bytes;
    check_nccl(
        nccl().ncclBroadcast(own, own, count * value_bytes, ncclUint8, owner, handle_, stream),
        "ncclBroadcast");
  }
  finish(nccl().ncclGroupEnd(), "ncclGroupEnd");
}

void Communicator::exchange(std::span<const Parcel> sends, std::span<const Parcel> receives,
                            cudaStream_t stream) {
  check_nccl(nccl().ncclGroupStart(), "ncclGroupStart");
  for (const auto& [bytes, peer] : sends)
    check_nccl(nccl().ncclSend(bytes.data(), bytes.size(), ncclUint8, peer, handle_, stream),
               "ncclSend");
  for (const auto& [bytes, peer] : receives)
    check_nccl(nccl().ncclRecv(bytes.data(), bytes.size(), ncclUint8, peer, handle_, stream),
               "ncclRecv");
  finish(nccl().ncclGroupEnd(), "ncclGroupEnd");
}

}  // namespace voxtrain::cuda
