// One comparison serves `pack`, which asks which case is unlike the rest, and `predict`, which asks
// whether a scan is like those that a model was trained on.
#pragma once

#include "voxtrain/cases/cases.hpp"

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

/// For a CT channel whose values start at `low`, where three cases in four reach `others_low`.
bool is_not_hounsfield(double low, double others_low);

/// Each names its cases. They are few, however many cases they name.
Doubts audit_store(const StoreIndex& index);

/// How a scan is unlike a model's training data. An older model has no `norms`, only its plan.
Doubts audit_scan(const Scan& scan, const DataPlan& plan, std::vector<Quartiles> norms);

}  // namespace voxtrain
