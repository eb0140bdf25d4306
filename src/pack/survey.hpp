// The first pass over a dataset: every case is read and checked, and what planning needs is kept.
#pragma once

#include "voxtrain/cases/measures.hpp"
#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

struct CaseFacts {
  std::size_t index = 0;  ///< among the dataset's cases
  Extent extent{};
  Box box;
  Spacing spacing{};
  std::uint32_t content = 0;  ///< a checksum of its voxels and labels
  std::uint64_t hash = 0;     ///< of its voxels alone
  bool has_moved_channels = false;
  bool is_picture = false;
  std::uint32_t mask = 0;  ///< see `CaseMarks`
  std::uint32_t reference = 0;
};

/// For each pair of labels, how often they lie side by side along an axis, and in which order.
/// A flip along an axis where they nearly always do would teach a network to confuse them.
class LabelPlaces {
 public:
  explicit LabelPlaces(std::size_t classes)
      : classes_(classes), counts_(classes * classes * per_pair + 3 * classes) {}

  void add(const std::vector<Region>& regions, const Extent& extent, const Spacing& spacing);
  [[nodiscard]] std::span<std::int64_t> counts() { return counts_; }
  [[nodiscard]] AxisSet safe_to_mirror() const;

 private:
  /// Cases with both labels; then, for each axis, those with either label ahead. After all
  /// the pairs come, for each label, its cases and those where it lies to the right and to the
  /// left.
  static constexpr std::size_t per_pair = 7;
  std::size_t classes_;
  std::vector<std::int64_t> counts_;
};

struct Survey {
  std::vector<CaseFacts> cases;  ///< the good ones, in order
  std::vector<std::string> problems;
  /// The dataset's names; a channel that had none is called CT if most cases have air in it.
  std::vector<std::string> channels;
  /// For each CT channel, a sorted sample of the foreground's intensities.
  std::vector<std::vector<float>> intensities;
  /// For each channel that is not normalised, its greatest magnitude.
  std::vector<float> peaks;
  AxisSet mirror_axes{};
  Measures layout;
  std::map<std::size_t, std::vector<float>> measures;       ///< by index among the dataset's cases
  std::map<std::size_t, std::vector<std::uint8_t>> pieces;  ///< likewise
  /// Likewise: its drawn labels, and then those of its reference.
  std::map<std::size_t, std::vector<std::uint8_t>> drawn;
  Doubts doubts;  ///< each of one case
};

/// Collective. The result does not depend on the number of ranks.
Survey survey_dataset(Cluster& cluster, const Dataset& dataset, const Reading& reading);

/// What a channel that is not normalised is divided by, so that 16 bits can hold it.
double divisor_for(float peak);

/// The spacing that most cases have, or nearly.
Spacing usual_spacing(const Survey& survey);

/// The extent that `fraction` of the cases stay within, along each axis.
Extent extent_at(const Survey& survey, double fraction, const Spacing& spacing);

/// `spacing` is the user's choice, if any.
DataPlan plan_dataset(const Dataset& dataset, const Survey& survey,
                      const std::optional<Spacing>& spacing);

}  // namespace voxtrain
