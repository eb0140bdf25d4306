// How a channel's intensities are brought to the network's scale.
#pragma once

#include <cstdint>
#include <optional>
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

/// As in nnU-Net, a channel's name may ask for one.
std::optional<Normalisation> normalisation_named(const std::string& channel_name);

/// Whether it asks for PET as SUV.
bool is_suv(const std::string& channel_name);

}  // namespace voxtrain
