// What ranks exchange, and what the parts of a sample need around that.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "voxtrain/graph/mesh.hpp"
#include "voxtrain/graph/tensor.hpp"

namespace voxtrain {

/// Starts summing `values` over all ranks. Nothing may touch them until their `Wait`.
struct AllReduce {
  static constexpr std::string_view name = "all-reduce";
  Tensor values;
  /// Runs of them, in order, whose sums only their owners get. The other ranks keep their terms.
  std::vector<Share> owned;

  /// Those, and the runs between them that are everyone's.
  [[nodiscard]] std::vector<Share> shares() const;
  [[nodiscard]] auto reads() const { return std::array{values}; }
  [[nodiscard]] auto writes() const { return std::array{values}; }
};

/// Starts messages among the parts of a sample. Those between two parts arrive in order.
struct Exchange {
  static constexpr std::string_view name = "exchange";
  struct Message {
    Tensor tensor;
    int part = 0;
  };
  std::vector<Message> sends;
  std::vector<Message> receives;

  [[nodiscard]] auto reads() const { return tensors_in(sends); }
  [[nodiscard]] auto writes() const { return tensors_in(receives); }

 private:
  static std::vector<Tensor> tensors_in(const std::vector<Message>& messages) {
    std::vector<Tensor> tensors(messages.size());
    std::ranges::transform(messages, tensors.begin(), &Message::tensor);
    return tensors;
  }
};

/// For the all-reduces that have been started, or among the parts for the exchanges.
struct Wait {
  static constexpr std::string_view name = "wait";
  Mesh::Axis among = Mesh::Axis::all;

  static std::array<Tensor, 0> reads() { return {}; }
  static std::array<Tensor, 0> writes() { return {}; }
};

/// The `taken` slices of `from` go to those of `to` that begin at `first`.
struct CopySlices {
  static constexpr std::string_view name = "copy slices";
  Tensor from;
  Slices taken;
  Tensor to;
  int first = 0;
  bool accumulate = false;

  [[nodiscard]] Slices filled() const { return {taken.axis, first, taken.count}; }
  [[nodiscard]] auto reads() const { return std::array{from, to}; }
  [[nodiscard]] auto writes() const { return std::array{to}; }
};

struct Clear {
  static constexpr std::string_view name = "clear";
  Tensor values;

  static std::array<Tensor, 0> reads() { return {}; }
  [[nodiscard]] auto writes() const { return std::array{values}; }
};

constexpr int most_parts = 64;

/// From what each part of a sample found of its own voxels, that of the whole sample.
struct Merge {
  static constexpr std::string_view name = "merge";
  /// The last two are of a norm's `moments` and of planes' `statistics`.
  enum class Rule : std::uint8_t { sum, mean, moments, statistics };
  Tensor table;  ///< fp32, with an entry like `result` for each part
  Tensor result;
  Rule rule = Rule::sum;
  std::array<float, most_parts> shares{};  ///< of the voxels

  [[nodiscard]] auto reads() const { return std::array{table}; }
  [[nodiscard]] auto writes() const { return std::array{result}; }
};

}  // namespace voxtrain
