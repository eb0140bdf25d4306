#pragma once

#include <span>

#include "voxtrain/image/resample.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {

/// Takes probabilities back to a scan's own grid by trilinear interpolation, and keeps the most
/// likely class. It holds two slices of them at a time.
class MaskBuilder {
 public:
  MaskBuilder(const CaseGeometry& geometry, int classes);

  /// The next slice of the resampled case, as [class][y][x]; a voxel's scores need not sum to 1.
  void add_slice(std::span<const float> scores);
  Volume<Label> finish() && { return std::move(mask_); }

 private:
  struct Slice {
    std::vector<float> probabilities;
    std::vector<Label> winners;
  };

  [[nodiscard]] Label class_in(const Cell& cell) const;

  CaseGeometry geometry_;
  int classes_;
  GridMap map_;
  std::array<Slice, 2> slices_;  ///< by the parity of z
  int added_ = 0;
  int written_ = 0;
  Volume<Label> mask_;
};

}  // namespace voxtrain
