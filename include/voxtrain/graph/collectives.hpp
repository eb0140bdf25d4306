#pragma once

#include <cstddef>
#include <span>

namespace voxtrain {

/// What a device needs of the other ranks. All memory is the host's, and every rank makes the same
/// calls in the same order, `progress` aside.
class Collectives {
 public:
  Collectives() = default;
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;
  virtual ~Collectives() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// From rank 0.
  virtual void broadcast(std::span<std::byte> bytes) = 0;

  /// Starts summing `values` over the ranks, in place.
  virtual void start_sum(std::span<float> values) = 0;
  /// Starts replacing the other ranks' `values` by those of rank `owner`.
  virtual void start_broadcast(std::span<float> values, int owner) = 0;
  /// Moves what was started along, without waiting.
  virtual void progress() = 0;
  virtual void finish_started() = 0;
};

/// A job of one rank.
class Alone final : public Collectives {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  void broadcast(std::span<std::byte> /*bytes*/) override {}
  void start_sum(std::span<float> /*values*/) override {}
  void start_broadcast(std::span<float> /*values*/, int /*owner*/) override {}
  void progress() override {}
  void finish_started() override {}
};

}  // namespace voxtrain
