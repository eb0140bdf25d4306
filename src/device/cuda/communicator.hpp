#pragma once

#include <functional>

#include "libraries.hpp"
#include "runtime.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain::cuda {

/// Polls until `is_done()`, keeping MPI moving. Past the deadline, throws that `what` did not end.
void poll(Mesh& ranks, double deadline_seconds, const char* what,
          const std::function<bool()>& is_done);

/// Bytes on the device, that go to or come from rank `peer` of a group.
struct Parcel {
  std::span<std::byte> bytes;
  int peer;
};

/// NCCL's communicator for one group of the ranks. Where it can be, it is non-blocking, so that no
/// call can hang and it can be aborted; each call here returns once NCCL has queued its work.
class Communicator {
 public:
  /// Collective.
  Communicator(Mesh& ranks, Mesh::Axis axis, double deadline_seconds);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  void sum(float* values, std::span<const Share> shares, cudaStream_t stream);
  void broadcast(std::byte* values, std::size_t value_bytes, std::span<const Share> shares,
                 cudaStream_t stream);
  void exchange(std::span<const Parcel> sends, std::span<const Parcel> receives,
                cudaStream_t stream);

  /// Throws if a link or a peer has failed, which nothing else would report. False while a call
  /// is still in progress.
  bool is_idle() const;

 private:
  void finish(ncclResult_t status, const char* call);
  void abort() noexcept;

  Mesh& ranks_;
  double deadline_seconds_;
  ncclComm_t handle_ = nullptr;
};

}  // namespace voxtrain::cuda
