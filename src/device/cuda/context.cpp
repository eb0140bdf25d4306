#include "context.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

cudaDeviceProp select_gpu(int ordinal) {
  VOXTRAIN_CUDA(cudaSetDevice, ordinal);
  cudaDeviceProp properties{};
  VOXTRAIN_CUDA(cudaGetDeviceProperties, &properties, ordinal);
  return properties;
}

/// NCCL refuses two ranks with one GPU and one host's name. NVIDIA does not support this way round.
void pose_as_a_machine(int rank) {
  require(setenv("NCCL_HOSTID", concat("voxtrain-rank-", rank).c_str(), 1) == 0 &&
              setenv("NCCL_SOCKET_IFNAME", "lo", 1) == 0 && setenv("NCCL_IB_DISABLE", "1", 1) == 0,
          "setenv failed");
}

}  // namespace

Context::Context(const CudaOptions& options, Mesh& ranks)
    : options_(options), ranks_(ranks), properties_(select_gpu(options.ordinal)) {
  *static_cast<StallClock*>(stall_clock_.get()) = {};
  if (ranks.size() > 1) connect();
}

void Context::wait_for(const Event& event) {
  poll(ranks_, options_.deadline_seconds, "the GPU's work", [&] {
    const cudaError_t status = cudaEventQuery(event.get());
    if (status != cudaErrorNotReady) check(status, "work on the GPU");
    for (const auto& [key, each] : communicators_) each.is_idle();
    return status == cudaSuccess;
  });
}

void Context::synchronise() {
  VOXTRAIN_CUDA(cudaEventRecord, synchronised_.get(), compute());
  wait_for(synchronised_);
}

void Context::connect(Mesh::Axis axis) {
  const std::pair key{axis, ranks_.group(axis).size()};
  if (communicators_.contains(key)) return;
  if (options_.shares_gpu) pose_as_a_machine(ranks_.rank());
  communicators_.try_emplace(key, ranks_, axis, options_.deadline_seconds);
  axis == Mesh::Axis::parts ? warm_up_exchanges() : warm_up_sums();
}

Communicator& Context::communicator(Mesh::Axis axis) {
  return communicators_.at({axis, ranks_.group(axis).size()});
}

void Context::expect(Mesh::Axis axis, std::int64_t count, int given, int expected,
                     const std::function<void(float*)>& start) {
  const std::size_t bytes = count * sizeof(float);
  const PinnedMemory on_host = allocate_pinned(bytes);
  const DeviceMemory on_device = allocate_on_device(bytes);
  const std::span terms(static_cast<float*>(on_host.get()), count);
  std::ranges::fill(terms, static_cast<float>(given));
  VOXTRAIN_CUDA(cudaMemcpyAsync, on_device.get(), terms.data(), bytes, cudaMemcpyHostToDevice,
                compute());
  start(static_cast<float*>(on_device.get()));
  follow(compute(), stream_of(axis), handed_over_);
  VOXTRAIN_CUDA(cudaMemcpyAsync, terms.data(), on_device.get(), bytes, cudaMemcpyDeviceToHost,
                compute());
  synchronise();
  const auto wrong = std::ranges::find_if(
      terms, [&](float value) { return value != static_cast<float>(expected); });
  if (wrong != terms.end())
    fail("NCCL's first exchange of ", show_bytes(bytes), " gave ", *wrong, " for ", expected,
         "; check this node's GPUs and links");
}

// NCCL picks an algorithm by size, and connects each at its first use, which may take hundreds of
// MiB. That must be over before free memory is measured.
void Context::warm_up_sums() {
  constexpr std::int64_t most = bucket_bytes / sizeof(float);
  const int own = ranks_.rank() % 64 + 1;
  int total = 0;
  for (int rank = 0; rank < ranks_.size(); ++rank) total += rank % 64 + 1;
  const int last = ranks_.size() - 1;
  for (const std::int64_t count : {most, most / 4, most / 16, most / 256, std::int64_t{1}})
    expect(Mesh::Axis::all, count, own, total, [&](float* values) { start_sum(values, count); });
  expect(Mesh::Axis::all, most, own, total, [&](float* values) {
    const std::array all{Share{0, most, last}};
    start_sums(values, all);
    start_broadcasts(reinterpret_cast<std::byte*>(values), sizeof(float), all);
  });
}

// Two ranks connect at their first message, which waits for the other's host. Amid a step, with
// sums under way on another communicator, that could deadlock.
void Context::warm_up_exchanges() {
  constexpr std::size_t count = 1 << 18;
  const int parts = ranks_.parts();
  const DeviceMemory sent = allocate_on_device(count * sizeof(float));
  const auto parcel = [](void* values, int peer) {
    return std::array{Parcel{{static_cast<std::byte*>(values), count * sizeof(float)}, peer}};
  };
  for (int distance = 0; distance < parts; ++distance) {
    const int from = (ranks_.part() + parts - distance) % parts;
    expect(Mesh::Axis::parts, count, ranks_.part(), from, [&](float* values) {
      VOXTRAIN_CUDA(cudaMemcpyAsync, sent.get(), values, count * sizeof(float),
                    cudaMemcpyDeviceToDevice, compute());
      start_exchange(parcel(sent.get(), (ranks_.part() + distance) % parts), parcel(values, from));
    });
  }
}

// Two communicators that run in no common order can deadlock. Where NCCL does not keep the host's
// order, one stream does.
cudaStream_t Context::stream_of(Mesh::Axis axis) const {
  return (axis == Mesh::Axis::parts && nccl_orders_launches() ? halos_ : sums_).get();
}

void Context::start_sums(float* values, std::span<const Share> shares) {
  follow(sums_.get(), compute(), handed_over_);
  communicator(Mesh::Axis::all).sum(values, shares, sums_.get());
}

void Context::start_broadcasts(std::byte* values, std::size_t value_bytes,
                               std::span<const Share> shares) {
  follow(sums_.get(), compute(), handed_over_);
  communicator(Mesh::Axis::all).broadcast(values, value_bytes, shares, sums_.get());
}

void Context::start_exchange(std::span<const Parcel> sends, std::span<const Parcel> receives) {
  cudaStream_t stream = stream_of(Mesh::Axis::parts);
  follow(stream, compute(), handed_over_);
  communicator(Mesh::Axis::parts).exchange(sends, receives, stream);
}

void Context::join(Mesh::Axis axis) {
  // A step has a hundred exchanges, and timing one would cost about as much as it does.
  const bool is_timed = axis == Mesh::Axis::all;
  auto* clock = static_cast<StallClock*>(stall_clock_.get());
  if (is_timed) mark_stall(launcher(), clock, false);
  follow(compute(), stream_of(axis), handed_over_);
  if (is_timed) mark_stall(launcher(), clock, true);
}

double Context::exposed_seconds() const {
  return 1e-9 * static_cast<double>(
                    std::atomic_ref(static_cast<StallClock*>(stall_clock_.get())->total_nanoseconds)
                        .load());
}

void Context::reserve_landing(std::size_t bytes) {
  if (bytes <= landing_bytes_) return;
  synchronise();
  landing_ = {};
  landing_ = allocate_on_device(bytes);
  landing_bytes_ = bytes;
}

void Context::upload_early(const std::byte* pinned, std::span<const Staging::Piece> pieces,
                           const Event& copied) {
  auto* landing = static_cast<std::byte*>(landing_.get());
  VOXTRAIN_CUDA(cudaStreamWaitEvent, copies_.get(), landing_emptied_.get(), 0);
  for (const auto& [offset, bytes, on_device] : pieces) {
    VOXTRAIN_CUDA(cudaMemcpyAsync, landing + offset, pinned + offset, bytes, cudaMemcpyHostToDevice,
                  copies_.get());
  }
  follow(compute(), copies_.get(), copied);
  for (const auto& [offset, bytes, on_device] : pieces) {
    VOXTRAIN_CUDA(cudaMemcpyAsync, on_device, landing + offset, bytes, cudaMemcpyDeviceToDevice,
                  compute());
  }
  VOXTRAIN_CUDA(cudaEventRecord, landing_emptied_.get(), compute());
}

}  // namespace voxtrain::cuda
