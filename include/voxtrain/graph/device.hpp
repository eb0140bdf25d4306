// A device allocates, copies, and compiles operations into programs. Its work happens in the order
// it was asked for, but may still be under way when a call returns.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "voxtrain/graph/memory.hpp"

namespace voxtrain {

using Allocation = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

class Program {
 public:
  virtual ~Program() = default;
  virtual void run() = 0;
  /// Runs, and returns the seconds that each operation took.
  virtual std::vector<double> profile() = 0;
};

/// Host memory that is copied to or from the device while the host goes on.
class Staging {
 public:
  struct Piece {
    std::size_t offset = 0;  ///< in `host()`
    std::size_t bytes = 0;
    std::byte* on_device = nullptr;
  };

  virtual ~Staging() = default;
  virtual std::span<std::byte> host() = 0;
  virtual void upload(std::span<const Piece> pieces) = 0;
  virtual void download(const Piece& piece) = 0;
  /// Returns once the last copy is done with `host()`.
  virtual void wait() = 0;
};

struct DeviceTraits {
  std::string description;
  bool is_gpu = false;
  bool fast_bf16 = false;
  int channel_multiple = 1;
  /// The most samples that it pays to take through the network together.
  int largest_micro_batch = 1;
  std::size_t bucket_bytes = 0;
  /// Roughly how many of a step's operations it does in a second, to plan by. It is not timed, so
  /// that plans repeat.
  double nominal_flops = 0;
};

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceTraits traits() const = 0;
  [[nodiscard]] virtual std::size_t free_memory() const = 0;

  /// Collective. Follows each new division of the mesh.
  virtual void connect_parts() {}

  virtual Allocation allocate(std::size_t bytes) = 0;
  virtual std::unique_ptr<Staging> make_staging(std::size_t bytes) = 0;
  virtual void clear(std::byte* on_device, std::size_t bytes) = 0;
  /// `upload` and `download` wait for their copy, and so for all earlier work.
  virtual void upload(std::byte* on_device, std::span<const std::byte> from) = 0;
  virtual void download(std::span<std::byte> to, const std::byte* on_device) = 0;

  virtual std::size_t workspace_bytes(const Op& op) = 0;
  /// What a program holds for a `frozen` operation from run to run.
  virtual std::size_t kept_bytes(const Op& /*op*/) { return 0; }
  /// May overwrite the operations' tensors. `memory` must outlive the program.
  virtual std::unique_ptr<Program> compile(const Ops& ops, const Memory& memory) = 0;

  /// The time so far that work has stood still, waiting for all-reduces to end.
  virtual double exposed_reduce_seconds() = 0;
};

}  // namespace voxtrain
