#pragma once

#include "case_loader.hpp"
#include "survey.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain {

/// How a task's targets are read, and what they mean for the plan.
class PackTask {
 public:
  static const PackTask& of(tasks::Segmentation task);
  static const PackTask& of(tasks::Classification task);
  static const PackTask& of(tasks::Findings task);
  static const PackTask& of(tasks::Regression task);
  static const PackTask& of(tasks::Restoration task);
  virtual ~PackTask() = default;

  /// Collective. Completes the dataset's labels, once its cases are listed.
  virtual void settle_labels(Cluster& cluster, const Path& source, Dataset& dataset,
                             const Reading& reading) const = 0;
  /// Instead of that, for cases that join a store with these labels.
  virtual void adopt_labels(const Path& source, const Labelling& stored,
                            Dataset& dataset) const = 0;
  /// Collective. Instead of `settle_labels`, for datasets that are to adopt labels by name. Those
  /// of the `store`, if there is one.
  virtual Labelling join_labels(Cluster& cluster, std::span<const Path> paths,
                                std::span<Dataset> parts, const Labelling* store,
                                const Reading& reading) const = 0;

  /// `count` of the voxels whose intensities decide how CT is clipped.
  [[nodiscard]] virtual std::vector<std::size_t> draw_telling_voxels(const Volume<float>& image,
                                                                     const Volume<Label>& labels,
                                                                     std::size_t count,
                                                                     Random random) const = 0;
  [[nodiscard]] virtual AxisSet mirror_axes(const LabelPlaces& places) const = 0;
  [[nodiscard]] virtual Spacing spacing(const Survey& survey) const {
    return usual_spacing(survey);
  }
  [[nodiscard]] virtual NetworkPlan network(const Survey& /*survey*/, DataShape shape) const {
    return plan_network(shape);
  }

  [[nodiscard]] virtual std::vector<Scale> scales(const Dataset& /*dataset*/) const { return {}; }
  /// Appends what the index holds of a case's targets.
  virtual void index_targets(StoreIndex& /*index*/, const CaseFiles& /*files*/) const {}
  /// Completes what `prepare_image` gave. Returns what was lost on the way.
  virtual Doubts pack_targets(PackedCase& packed, Volume<Label>&& labels,
                              const DataPlan& plan) const = 0;
};

/// `count` of the voxels that are `wanted`, drawn with replacement, so that every case weighs the
/// same.
template <class Voxel, class Wanted>
std::vector<std::size_t> draw_voxels(const Volume<Voxel>& volume, const Wanted& wanted,
                                     std::size_t count, Random random) {
  const std::int64_t total = std::ranges::count_if(volume.values, wanted);
  if (total == 0) return {};
  std::vector<std::size_t> draws(count);
  for (std::size_t& draw : draws) draw = random.below(total);
  std::ranges::sort(draws);
  // Turn ranks among the foreground into offsets, in one pass.
  auto next = draws.begin();
  for (std::size_t offset = 0, rank = 0; next != draws.end(); ++offset) {
    if (!wanted(volume.values[offset])) continue;
    while (next != draws.end() && *next == rank) *next++ = offset;
    ++rank;
  }
  return draws;
}

}  // namespace voxtrain
