#pragma once

#include <memory>
#include <span>

#include "voxtrain/graph/samples.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// A store's voxels, for any number of threads. Each box lies inside its case.
class CaseSource {
 public:
  virtual ~CaseSource() = default;

  /// Fills [channel][z][y][x].
  virtual void read_image(std::size_t index, const Box& box, Half* image) const = 0;
  virtual void read_mask(std::size_t index, const Box& box, Label* mask) const = 0;
  [[nodiscard]] virtual std::span<const ForegroundRow> foreground(std::size_t index) const = 0;
};

/// Collective. Each case is read once in the whole job, and each node holds one copy of them all.
std::unique_ptr<CaseSource> load_resident(Cluster& cluster, const StoreIndex& index);

}  // namespace voxtrain
