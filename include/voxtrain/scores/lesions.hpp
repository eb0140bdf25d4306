#pragma once

#include <array>
#include <cstdint>
#include <vector>
#include "voxtrain/scores/measure.hpp"

namespace voxtrain {

/// A 26-connected piece of a label, in a reference or in a prediction.
struct Lesion {
  std::int64_t case_index = 0;
  std::int64_t label = 0;  ///< see `id_of`; but in `Scores`, its position among the labels
  std::int64_t voxels = 0;
  std::int64_t shared = 0;  ///< voxels that the other mask has too
  std::int64_t largest_match =
      0;                          ///< the voxels of the largest piece there that it shares any with
  double voxel_volume = 0;        ///< in millilitres; but in `Scores`, in its units
  std::array<float, 3> centre{};  ///< z, y and x, in voxels
  std::int32_t is_predicted = 0;

  [[nodiscard]] double volume() const { return static_cast<double>(voxels) * voxel_volume; }
};

/// By label; the reference's and then the prediction's, the largest first.
std::vector<Lesion> find_lesions(std::int64_t case_index, const ValueMask& predicted,
                                 const ValueMask& reference, const Spacing& spacing,
                                 const Measuring& how);

}  // namespace voxtrain
