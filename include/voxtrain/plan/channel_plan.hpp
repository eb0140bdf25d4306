// How a channel's intensities are brought to the network's scale.
#pragma once

#include <cstdint>
#include <string>

namespace voxtrain {

enum class Normalisation : std::uint8_t {
  clipped,   ///< CT: clipped and scaled by the dataset's foreground
  per_case,  ///< to zero mean and unit deviation
  nonzero,   ///< likewise over the voxels that are not zero in every channel; the rest stay zero
  none,
  unit_range,  ///< each case from 0 to 1
  rgb,         ///< divided by 255
};

struct ChannelPlan {
  std::string name;
  Normalisation normalisation = Normalisation::per_case;
  double low = 0;  ///< This and the rest are for `clipped`.
  double high = 0;
  double mean = 0;
  double deviation = 1;

  bool operator==(const ChannelPlan&) const = default;
};

}  // namespace voxtrain
