#pragma once

#include <span>

#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/volume.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// A case as it is stored.
struct PackedCase {
  CaseGeometry geometry;
  std::vector<Half> image;  ///< [channel][z][y][x], normalised
  Volume<Label> mask;
  Volume<Label> original_mask;
  std::vector<ForegroundRow> foreground;
};

/// A volume of labels that each case has beside its image.
struct TargetVolume {
  const char* name;
  const char* description;
  Extent CaseGeometry::* extent;
  Volume<Label> PackedCase::* labels;
};

/// What a store keeps of a task's targets. By default, that is nothing.
class StoreTask {
 public:
  static const StoreTask& of(tasks::Segmentation task);
  static const StoreTask& of(tasks::Classification task);
  static const StoreTask& of(tasks::Findings task);
  static const StoreTask& of(tasks::Regression task);
  static const StoreTask& of(tasks::Restoration task);
  virtual ~StoreTask() = default;

  /// In the order of their chunks. The first, if there is any, lies on the image's voxels.
  [[nodiscard]] virtual std::span<const TargetVolume> volumes() const { return {}; }
  /// How many labels a fingerprint measures.
  [[nodiscard]] virtual std::size_t measured_labels(const Labelling& /*labelling*/) const {
    return 0;
  }

  /// The targets that are in the index itself.
  virtual void write_table(h5::File& /*file*/, const StoreIndex& /*index*/) const {}
  virtual void read_table(const h5::File& /*file*/, StoreIndex& /*index*/) const {}
  virtual void copy_entry(const StoreIndex& /*from*/, std::size_t /*row*/,
                          StoreIndex& /*to*/) const {}
  /// For each case, which of a few kinds it is. Folds get equal shares of each.
  [[nodiscard]] virtual std::vector<std::uint8_t> strata(const StoreIndex& index) const {
    return std::vector<std::uint8_t>(index.rows.size());
  }
};

}  // namespace voxtrain
