#pragma once

#include "voxtrain/image/resample.hpp"
#include "voxtrain/infer/sliding_windows.hpp"

namespace voxtrain {

/// One model of an ensemble. It sees a case at its own spacing, and gives its probabilities on the
/// ensemble's grid, which is no coarser.
class Member {
 public:
  Member(Device& device, const Model& model, DType precision, const AxisSet& mirror,
         const Split& split)
      : windows(device, model, precision, mirror, split), plan_(model.plan) {}

  /// Of a stored case, at its spacing.
  [[nodiscard]] Extent extent_of(const Extent& stored) const;

  /// The case must last until `close`. It is averaged unless one of the `earlier` members has done
  /// so.
  void open(const PreparedCase& stored, const Extent& grid, std::span<const Member> earlier);
  /// The open case, at its spacing.
  [[nodiscard]] const PreparedCase& scan() const { return scan_; }
  void start(const Band& band);
  /// See `SlidingWindows`.
  bool add_next_slice(float share, std::span<float> sums);
  void close();

  SlidingWindows windows;

 private:
  const DataPlan& plan_;
  PreparedCase scan_;
  std::vector<Half> averaged_;
  Extent grid_{};
  std::optional<GridMap> map_;  ///< if the grids differ
  Band band_;
  Band own_band_;
  std::array<std::vector<float>, 2> slices_;  ///< its own, by the parity of z
  int slices_taken_ = 0;
  int slices_given_ = 0;
};

}  // namespace voxtrain
