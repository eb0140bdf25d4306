// Per-channel work on a channels-last sample. The sample is walked in rows of several whole voxels,
// with each channel's constants repeated along the row, so that the inner loop is long and
// contiguous whatever the number of channels.
#pragma once

#include <algorithm>
#include <array>

#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/tensor.hpp"

namespace voxtrain::cpu {

/// A value for each element of a row.
struct alignas(64) Lanes : std::array<float, max_channels> {};

struct SumPair {
  float first = 0;
  float second = 0;
};

/// A channel's totals of a `SumPair`.
struct ChannelSums {
  double first = 0;
  double second = 0;
};

class Rows {
 public:
  explicit Rows(const Tensor& tensor)
      : channels_(tensor.channels),
        width_(channels_ * std::max(1, 256 / channels_)),
        block_(width_ * std::max<std::int64_t>(1, block_elements / width_)),
        elements_(tensor.voxels() * channels_) {}

  /// Of one sample.
  [[nodiscard]] std::int64_t elements() const { return elements_; }
  /// The scratch that `sum` needs.
  [[nodiscard]] std::size_t partial_sums() const {
    return divide_up(elements_, block_) * channels_;
  }

  template <class OfChannel>
  void fill(Lanes& lanes, const OfChannel& of_channel) const {
    for (int lane = 0; lane < width_; ++lane)
      lanes[lane] = lane < channels_ ? of_channel(lane) : lanes[lane - channels_];
  }

  /// Calls `body(element, lane)` for each element of a sample.
  template <class Body>
  void for_each(const Body& body) const {
    parallel_blocks(elements_, block_,
                    [&](std::int64_t first, std::int64_t last) { walk(first, last, body); });
  }

  /// Adds up the `SumPair` that `body(element, lane)` returns, for each channel. The totals are
  /// left at the start of `scratch`.
  template <class Body>
  void sum(ChannelSums* scratch, const Body& body) const {
    parallel_blocks(elements_, block_, [&](std::int64_t first, std::int64_t last) {
      Lanes firsts;
      Lanes seconds;
      std::fill_n(firsts.begin(), width_, 0.0F);
      std::fill_n(seconds.begin(), width_, 0.0F);
      walk(first, last, [&firsts, &seconds, body](std::int64_t element, int lane) {
        const SumPair terms = body(element, lane);
        firsts[lane] += terms.first;
        seconds[lane] += terms.second;
      });
      ChannelSums* sums = scratch + first / block_ * channels_;
      std::fill_n(sums, channels_, ChannelSums{});
      for (int voxel = 0; voxel < width_; voxel += channels_) {
        for (int channel = 0; channel < channels_; ++channel) {
          sums[channel].first += firsts[voxel + channel];
          sums[channel].second += seconds[voxel + channel];
        }
      }
    });
    for (const ChannelSums* sums = scratch + channels_; sums != scratch + partial_sums();
         sums += channels_) {
      for (int channel = 0; channel < channels_; ++channel) {
        scratch[channel].first += sums[channel].first;
        scratch[channel].second += sums[channel].second;
      }
    }
  }

 private:
  /// `body` is a copy so that the compiler can keep what it captured in registers.
  template <class Body>
  void walk(std::int64_t first, std::int64_t last, Body body) const {
    for (std::int64_t row = first; row < last; row += width_) {
      const auto count = static_cast<int>(std::min<std::int64_t>(width_, last - row));
      VOXTRAIN_INDEPENDENT
      for (int lane = 0; lane < count; ++lane) body(row + lane, lane);
    }
  }

  int channels_;
  int width_;
  std::int64_t block_;
  std::int64_t elements_;
};

/// A kernel that calls `run` for each sample of `tensor`, with the scratch that `Rows::sum` needs.
template <class Known>
Kernel sample_by_sample(const Known& op, const Tensor& tensor,
                        void (*run)(const Known&, const Memory&, ChannelSums*, int)) {
  WorkspaceLayout workspace;
  const auto sums = workspace.reserve<ChannelSums>(Rows(tensor).partial_sums());
  return {workspace.bytes(), [op, run, sums, batch = tensor.batch](const Memory& memory) {
            for (int sample = 0; sample < batch; ++sample) run(op, memory, sums.in(memory), sample);
          }};
}

}  // namespace voxtrain::cpu
