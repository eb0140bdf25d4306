#pragma once

#include <map>
#include <memory>

#include "communicator.hpp"
#include "kernels.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"

namespace voxtrain::cuda {

/// Of gradients that are summed together.
constexpr std::size_t bucket_bytes = std::size_t{16} << 20U;

/// One GPU's streams, and the order among them. All work goes on the compute stream, but for
/// batches' uploads and for sums and exchanges among the ranks, which overlap it.
class Context {
 public:
  Context(const CudaOptions& options, Mesh& ranks);

  [[nodiscard]] const CudaOptions& options() const { return options_; }
  [[nodiscard]] const cudaDeviceProp& properties() const { return properties_; }
  [[nodiscard]] const Mesh& ranks() const { return ranks_; }
  [[nodiscard]] cudaStream_t compute() const { return compute_.get(); }
  [[nodiscard]] Launcher launcher() const { return {compute(), properties_.multiProcessorCount}; }

  /// Each throws at an error on the GPU or in NCCL, or at the deadline.
  void wait_for(const Event& event);
  void synchronise();

  /// Collective among those ranks. Connects them by NCCL, if they are not yet, and checks it.
  void connect(Mesh::Axis axis = Mesh::Axis::all);
  /// Each starts after the work queued so far, and runs beside what follows.
  void start_sums(float* values, std::span<const Share> shares);
  void start_sum(float* values, std::int64_t count) {
    start_sums(values, std::array{Share{0, count}});
  }
  void start_broadcasts(std::byte* values, std::size_t value_bytes, std::span<const Share> shares);
  void start_exchange(std::span<const Parcel> sends, std::span<const Parcel> receives);
  /// Later work waits for the exchanges, or for the sums and the broadcasts.
  void join(Mesh::Axis axis = Mesh::Axis::all);
  [[nodiscard]] double exposed_seconds() const;

  void reserve_landing(std::size_t bytes);
  /// Copies to a landing buffer while earlier work runs, then to the pieces' places in their turn.
  /// `copied` happens when the host's memory is free again.
  void upload_early(const std::byte* pinned, std::span<const Staging::Piece> pieces,
                    const Event& copied);

 private:
  void warm_up_sums();
  void warm_up_exchanges();
  /// Throws unless `start`, on a stream of `axis`, leaves `expected` in all of `count` floats that
  /// held `given`.
  void expect(Mesh::Axis axis, std::int64_t count, int given, int expected,
              const std::function<void(float*)>& start);
  Communicator& communicator(Mesh::Axis axis);
  [[nodiscard]] cudaStream_t stream_of(Mesh::Axis axis) const;

  CudaOptions options_;
  Mesh& ranks_;
  cudaDeviceProp properties_;
  Stream compute_ = make_stream();
  Stream copies_ = make_stream();
  Stream sums_ = make_stream(true);
  Stream halos_ = make_stream(true);
  Event synchronised_ = make_event();
  Event handed_over_ = make_event();
  Event landing_emptied_ = make_event();
  DeviceMemory landing_;
  std::size_t landing_bytes_ = 0;
  PinnedMemory stall_clock_ = allocate_pinned(sizeof(StallClock));
  /// By their axis and size, since a job may train and validate with different splits.
  std::map<std::pair<Mesh::Axis, int>, Communicator> communicators_;
};

}  // namespace voxtrain::cuda
