// What is measured of a case, for a store's `Fingerprints`.
#pragma once

#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/scan.hpp"
#include "voxtrain/plan/fingerprints.hpp"

namespace voxtrain {

/// Sums over the voxels of one label.
struct Region {
  double voxels = 0;
  Spacing position_sum{};
  double value_sum = 0;  ///< in the first channel
};

/// For each label. The background is only counted.
std::vector<Region> regions_of(const Scan& scan, const Volume<Label>& labels, std::size_t classes);

std::uint64_t hash_of(const Scan& scan);

/// A row of `Fingerprints`. Without regions, it is that of a scan with no mask.
std::vector<float> measures_of(const Scan& scan, const std::vector<Region>& regions = {});

}  // namespace voxtrain
