#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "voxtrain/cluster/team.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/graph/split.hpp"
#include "voxtrain/model/model.hpp"

namespace voxtrain {

/// Where windows start along an axis: evenly spread and overlapping by at least half, or one that
/// is centred on a shorter volume.
std::vector<int> window_starts(int length, int patch);

/// A case as the plan prepares it.
struct PreparedCase {
  Extent extent{};
  /// Fills [channel][z][y][x] with a box of it.
  std::function<void(const Box&, Half*)> read;
  /// Called between windows; false abandons the case.
  std::function<bool()> keep_going;
  Team* team = nullptr;  ///< that shares its windows
};

/// The rows [first, first + rows) along y, through all of a case's slices.
struct Band {
  int first = 0;
  int rows = 0;
};

/// One network's sliding windows, with Gaussian weights. The device holds one patch's depth of one
/// band; finished slices leave it.
class SlidingWindows {
 public:
  /// Each window is averaged over all flips along the `mirror` axes.
  SlidingWindows(Device& device, const Model& model, DType precision, const AxisSet& mirror,
                 const Split& split);
  SlidingWindows(SlidingWindows&&) noexcept;
  ~SlidingWindows();

  [[nodiscard]] const NetworkPlan& network() const { return model_.plan.network; }

  void start(const Extent& extent, const Band& band);
  /// Adds `share` of the next slice's probabilities to `sums`, which is [class][y][x], as far as
  /// they come from this rank's windows. False if the case was abandoned.
  bool add_next_slice(const PreparedCase& scan, float share, std::span<float> sums);

  /// For a classifier: adds `share` of each class's probability.
  bool add_classes(const PreparedCase& scan, float share, std::span<float> sums);

  /// Gives back the device's memory, until it is next needed.
  void release();

 private:
  struct Session;
  void make_room(const Extent& crop, int area);
  /// `geometry` takes the unflipped patch into the crop.
  bool add_views(const PreparedCase& scan, const Box& crop, const SampleGeometry& geometry,
                 WindowPlacement placement);
  void take_slice(int z, std::size_t count);

  Device& device_;
  const Model& model_;
  DType precision_;
  Split split_;
  Extent flips_{};  ///< 1 or 2 along each axis
  std::unique_ptr<Session> session_;
  Band band_;
  std::array<std::vector<int>, 3> starts_;
  std::array<std::vector<float>, 3> inverse_weights_;  ///< of all windows together, along each axis
  std::size_t layers_done_ = 0;
  int slices_done_ = 0;
  std::vector<float> slice_;
};

}  // namespace voxtrain
