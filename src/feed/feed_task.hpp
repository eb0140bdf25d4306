#pragma once

#include <optional>

#include "voxtrain/base/random.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

/// How a task's samples are drawn.
class FeedTask {
 public:
  static const FeedTask& of(tasks::Segmentation task);
  static const FeedTask& of(tasks::Classification task);
  virtual ~FeedTask() = default;

  /// Pools of cases take turns, each with epochs of its own.
  [[nodiscard]] virtual int pool_of(const StoreIndex& store, std::size_t row) const = 0;
  /// The voxel that a patch is to lie around, if any. `is_centred` is the recipe's wish. Labels are
  /// favoured by their rarity if their `frequencies` are given.
  virtual std::optional<Extent> draw_target(const StoreIndex& store, const CaseSource& source,
                                            std::size_t row, bool is_centred,
                                            std::span<const double> frequencies,
                                            Random& random) const = 0;
  /// Above 1, the patch is centred on its case and steps this many voxels at a time.
  [[nodiscard]] virtual double zoom(const Extent& scan, const Extent& patch) const = 0;
  /// The longest crop along an axis, given the longest case and what a warped patch spans.
  [[nodiscard]] virtual int longest_crop(int scan, int patch) const = 0;

  /// Fills in a sample's image, and as many targets as the network's task asks for.
  virtual void fetch(const StoreIndex& store, const CaseSource& source, const Crop& crop,
                     Half* image, Label* targets) const = 0;
};

}  // namespace voxtrain
