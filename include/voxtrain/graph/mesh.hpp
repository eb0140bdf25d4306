#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "voxtrain/base/error.hpp"

namespace voxtrain {

/// A run of a flat array, and the rank that is in charge of it.
struct Share {
  static constexpr int everyone = -1;
  std::int64_t first = 0;
  std::int64_t count = 0;
  int owner = everyone;

  [[nodiscard]] std::int64_t end() const { return first + count; }
  [[nodiscard]] bool concerns(int rank) const { return owner == everyone || owner == rank; }
};

/// Ranks that exchange the host's memory. All make the same calls in the same order, but for sends
/// and receives, which go in pairs. What is started keeps its memory until `wait`.
class RankGroup {
 public:
  virtual ~RankGroup() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  /// In place.
  virtual void start_sum(std::span<float> values) = 0;
  /// The other ranks' values stay as they are.
  virtual void start_sum_for(std::span<float> values, int owner) = 0;
  virtual void start_broadcast(std::span<std::byte> bytes, int owner) = 0;
  /// `all` has an equal share for each rank, of which this rank's own is filled in.
  virtual void start_all_gather(std::span<std::byte> all) = 0;
  virtual void start_send(std::span<const std::byte> bytes, int to) = 0;
  virtual void start_receive(std::span<std::byte> bytes, int from) = 0;
  /// For all that has been started.
  virtual void wait() = 0;
};

/// A job's ranks, as replicas of the model times the parts of a sample.
class Mesh {
 public:
  /// The ranks that differ from this one in anything, only in their replica, or only in their part.
  enum class Axis : std::uint8_t { all, replicas, parts };

  Mesh() = default;
  Mesh(const Mesh&) = delete;
  Mesh& operator=(const Mesh&) = delete;
  virtual ~Mesh() = default;

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  virtual RankGroup& group(Axis axis) = 0;
  /// Moves what any group has started along, without waiting.
  virtual void progress() = 0;

  [[nodiscard]] int parts() { return group(Axis::parts).size(); }
  [[nodiscard]] int part() { return group(Axis::parts).rank(); }
  [[nodiscard]] int replicas() { return group(Axis::replicas).size(); }
  [[nodiscard]] int replica() { return group(Axis::replicas).rank(); }
};

/// A job of one rank.
class Alone final : public Mesh, private RankGroup {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  RankGroup& group(Axis /*axis*/) override { return *this; }
  void progress() override {}

 private:
  void start_sum(std::span<float> /*values*/) override {}
  void start_sum_for(std::span<float> /*values*/, int /*owner*/) override {}
  void start_broadcast(std::span<std::byte> /*bytes*/, int /*owner*/) override {}
  void start_all_gather(std::span<std::byte> /*all*/) override {}
  void start_send(std::span<const std::byte> bytes, int /*to*/) override { sent_.push_back(bytes); }
  void start_receive(std::span<std::byte> bytes, int /*from*/) override {
    awaited_.push_back(bytes);
  }

  void wait() override {
    require(std::ranges::equal(sent_, awaited_, {}, std::ranges::size, std::ranges::size),
            "a job of one rank has no other to exchange with");
    for (std::size_t i = 0; i < sent_.size(); ++i) std::ranges::copy(sent_[i], awaited_[i].begin());
    sent_.clear();
    awaited_.clear();
  }

  std::vector<std::span<const std::byte>> sent_;
  std::vector<std::span<std::byte>> awaited_;
};

}  // namespace voxtrain
