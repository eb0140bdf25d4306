#include "../classes.hpp"
#include "../draw_voxels.hpp"
#include "../ingest_task.hpp"

namespace voxtrain {
namespace {

/// The patch holds this share of the scans as they are; the rest are shrunk to fit.
constexpr double share_that_fits = 0.9;

class IngestedClasses final : public IngestTask {
  void settle_labels(Cluster& cluster, const Path& source, Dataset& dataset,
                     const Reading& /*reading*/) const override {
    cluster.together([&] { list_classes(source, dataset); });
  }

  void load_targets(LoadedCase& /*loaded*/, const Path& /*image*/,
                    const std::function<Mask()>& /*its_mask*/, const Labelling& /*labelling*/,
                    const Reading& /*reading*/) const override {}

  std::vector<std::size_t> draw_telling_voxels(const Volume<float>& image,
                                               const Volume<Label>& /*labels*/, std::size_t count,
                                               Random random) const override {
    const auto is_not_padding = [](float value) { return value >= -1024; };
    return draw_voxels(image, is_not_padding, count, random);
  }

  // Nothing says whether a scan's class depends on the side.
  AxisSet mirror_axes(const LabelPlaces& /*places*/) const override { return {}; }
  bool keeps_usual_spacing() const override { return false; }

  // Coarsens the finest axes until a whole scan has no more voxels than a 128³ patch.
  Spacing spacing(const Survey& survey) const override {
    Spacing steps = usual_spacing(survey);
    while (voxels(extent_at(survey, share_that_fits, steps)) > voxels({128, 128, 128})) {
      const double finest = 1.02 * std::ranges::min(steps);
      for (double& step : steps) step = std::max(step, finest);
    }
    return steps;
  }

  NetworkPlan network(const Survey& survey, DataShape shape) const override {
    shape.median_extent = extent_at(survey, share_that_fits, shape.spacing);
    return plan_classifier(shape);
  }

  void index_targets(StoreIndex& index, const CaseFiles& files) const override {
    index.classes.push_back(
        std::ranges::find(index.plan.labels, files.class_name, &LabelPlan::name)->value);
  }

  Warnings pack_targets(PackedCase& /*packed*/, Volume<Label>&& /*labels*/,
                        const DataPlan& /*plan*/) const override {
    return {};
  }
};

}  // namespace

const IngestTask& IngestTask::of(tasks::Classification /*task*/) {
  static const IngestedClasses part;
  return part;
}

}  // namespace voxtrain
