#pragma once

#include <optional>

#include "voxtrain/base/random.hpp"
#include "voxtrain/feed/sampler.hpp"
#include "voxtrain/store/sources.hpp"

namespace voxtrain {

/// How a task's samples are drawn.
class FeedTask {
 public:
  static const FeedTask& of(tasks::Segmentation task);
  static const FeedTask& of(tasks::Classification task);
  static const FeedTask& of(tasks::Findings task);
  static const FeedTask& of(tasks::Regression task);
  static const FeedTask& of(tasks::Restoration task);
  virtual ~FeedTask() = default;

  [[nodiscard]] virtual std::vector<CasePool> pools(const StoreIndex& store,
                                                    const SamplerSpec& spec) const {
    return {{balanced(store, spec.cases)}};
  }
  [[nodiscard]] virtual std::vector<float> prior_shifts(
      const StoreIndex& /*store*/, const std::vector<std::size_t>& /*cases*/) const {
    return {};
  }
  /// The voxel that a patch is to lie around, if any. `is_centred` is the recipe's wish. Labels are
  /// favoured by their rarity if their `frequencies` are given.
  virtual std::optional<Extent> draw_target(const StoreIndex& /*store*/,
                                            const CaseSource& /*source*/, std::size_t /*row*/,
                                            bool /*is_centred*/,
                                            std::span<const double> /*frequencies*/,
                                            Random& /*random*/) const {
    return std::nullopt;
  }
  /// Above 1, the patch is centred on its case and steps this many voxels at a time.
  [[nodiscard]] virtual double zoom(const Extent& /*scan*/, const Extent& /*patch*/) const {
    return 1;
  }
  /// The longest crop along an axis, given the longest case and what a warped patch spans.
  [[nodiscard]] virtual int longest_crop(int scan, int patch) const {
    return std::min(scan, patch);
  }

  /// Fills in a sample's image, and as many targets as the network's task asks for.
  virtual void fetch(const StoreIndex& store, const CaseSource& source, const Sample& sample,
                     Half* image, std::byte* targets) const = 0;
};

}  // namespace voxtrain
