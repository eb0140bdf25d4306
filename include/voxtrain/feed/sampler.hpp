#pragma once

#include <span>
#include <vector>

#include "voxtrain/feed/augmentation.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

struct SamplerSpec {
  std::vector<std::size_t> cases;  ///< of the store, to draw from
  Extent patch{};
  Augmentation augmentation;
  std::uint64_t seed = 0;
  int batch = 1;                     ///< global
  std::optional<Box> part;           ///< of the patch, if only that is wanted
  std::optional<int> flipped;        ///< an axis along which every sample is mirrored
  std::vector<float> label_weights;  ///< by output; empty if all weigh 1
};

/// What to fetch for a sample, and how the device turns that into a patch.
struct Sample {
  Crop crop;
  SampleGeometry geometry;
  std::uint64_t key = 0;                  ///< for what else its task leaves to chance
  std::optional<std::size_t> only_label;  ///< if its other answers are to count as unknown
};

/// Pools take turns, each with epochs of its own.
struct CasePool {
  std::vector<std::size_t> cases;
  std::optional<std::size_t> only_label;
};

/// They take turns.
std::vector<CasePool> pools_for(const StoreIndex& store, const SamplerSpec& spec);

/// What to add to the logits of a network that was fed those cases, so that its probabilities are
/// for the cases' own prevalence. Empty if the task's cases are drawn alike.
std::vector<float> prior_shifts(const StoreIndex& store, const std::vector<std::size_t>& cases);

/// A sample is a pure function of the seed, the step and its slot in the global batch, so ranks,
/// threads and restarts do not change the data. Each epoch visits every case of its pool once.
class Sampler {
 public:
  Sampler(const StoreIndex& index, SamplerSpec spec);

  [[nodiscard]] const StoreIndex& store() const { return *index_; }
  [[nodiscard]] std::size_t case_at(std::int64_t step, int slot) const;
  /// Also fills in each channel's change of intensity.
  [[nodiscard]] Sample draw(const CaseSource& source, std::int64_t step, int slot,
                            std::span<IntensityChange> intensities) const;
  /// What each output weighs in the loss of a case's samples.
  void weigh_outputs(std::size_t row, std::span<float> emphasis) const;
  /// No crop is longer along any axis.
  [[nodiscard]] Extent largest_crop() const;

 private:
  const StoreIndex* index_;
  SamplerSpec spec_;
  Box part_;
  std::vector<CasePool> pools_;
  std::vector<double> label_frequencies_;
};

}  // namespace voxtrain
