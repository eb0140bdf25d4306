#pragma once

#include <span>
#include <vector>

#include "voxtrain/image/resample.hpp"
#include "voxtrain/image/volume.hpp"
#include "voxtrain/infer/sliding_windows.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {

/// What the probabilities say of one label or region, in voxels of the scan.
struct Belief {
  double predicted = 0;
  double right = 0;  ///< of those, as expected
  double expected = 0;
  float peak = 0;
};

/// A case's prediction, on the scan's own grid.
struct Segmented {
  ValueMask mask;
  std::vector<Volume<float>> probabilities;  ///< of each class or region, if they were asked for
  /// Likewise, the probability that each voxel's label, or its least sure region, is wrong.
  Volume<float> uncertainty;
  std::vector<Belief> beliefs;  ///< but for the background

  /// The mean Dice that the mask would score if the probabilities were right.
  [[nodiscard]] double confidence() const;
};

/// Takes probabilities back to a scan's own grid by trilinear interpolation, and keeps the most
/// likely class, or the last region that is more likely than not. An output that has a threshold
/// wins where it is above that, and nowhere else. It holds two slices at a time.
class MaskBuilder {
 public:
  MaskBuilder(const CaseGeometry& geometry, const Labelling& labelling, bool keeps_probabilities,
              bool keeps_uncertainty = false, std::vector<float> thresholds = {});

  /// Each band but the first starts with the last row of the one before.
  void start(const Band& band);
  /// The band's next slice of the resampled case, as [class][y][x].
  void add_slice(std::span<const float> probabilities);

  Segmented finish() &&;

 private:
  struct Slice {
    std::vector<float> probabilities;
    std::vector<Label> winners;
    std::vector<std::uint8_t> is_background;  ///< each row, throughout
    std::vector<float> doubts;
  };

  /// The greatest wins. One that passes its threshold beats all that have none.
  [[nodiscard]] float claim_of(int output, float probability) const;
  void find_winners(Slice& slice) const;
  void find_doubts(Slice& slice) const;
  void add_beliefs(const Slice& slice);
  [[nodiscard]] std::int64_t offset_in_slice(const Extent& at) const;
  [[nodiscard]] float probability_in(const Cell& cell, int output) const;
  [[nodiscard]] Label winner_in(const Cell& cell) const;
  /// For each column between two slices and two rows, the winner at all four corners, or `mixed`.
  /// Returns whether all are the background.
  bool find_agreement(const Cell& rows, std::vector<int>& agreed) const;
  void write_labels(int z, int y, std::vector<int>& agreed);
  void write_maps(int z, int y);
  [[nodiscard]] std::int64_t offset_of_row(int z, int y) const;

  CaseGeometry geometry_;
  bool has_regions_;
  std::vector<std::uint16_t> values_;  ///< of each winner: a class, or none and then each region
  int outputs_;
  std::vector<float> thresholds_;  ///< by output; NaN for a class that has none
  GridMap map_;
  Band band_;
  std::array<Slice, 2> slices_;  ///< by the parity of z
  int added_ = 0;
  int written_ = 0;
  std::vector<Belief> beliefs_;
  Segmented result_;
};

/// Refuses what a network that has diverged gives.
void check_finite(std::span<const float> probabilities);

}  // namespace voxtrain
