#include <set>
#include "../pack_task.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/dataset/answers.hpp"
#include "voxtrain/dataset/classes.hpp"

namespace voxtrain {
namespace {

/// The patch holds this share of the scans as they are; the rest are shrunk to fit.
constexpr double share_that_fits = 0.9;

class WithoutMasks : public PackTask {
  std::vector<std::size_t> draw_telling_voxels(const Volume<float>& image,
                                               const Volume<Label>& /*labels*/, std::size_t count,
                                               Random random) const override {
    const auto is_not_padding = [](float value) { return value >= -1024; };
    return draw_voxels(image, is_not_padding, count, random);
  }

  // Nothing says whether a scan's class depends on the side.
  AxisSet mirror_axes(const LabelPlaces& /*places*/) const override { return {}; }
  Doubts pack_targets(PackedCase& /*packed*/, Volume<Label>&& /*labels*/,
                      const DataPlan& /*plan*/) const override {
    return {};
  }
};

class IngestedWholeScans : public WithoutMasks {
  // Coarsens the finest axes until a whole scan has no more voxels than a 128³ patch, or a 512²
  // one.
  Spacing spacing(const Survey& survey) const override {
    Spacing steps = usual_spacing(survey);
    const bool are_flat = is_flat(extent_at(survey, share_that_fits, steps));
    const std::int64_t most = voxels(are_flat ? Extent{1, 512, 512} : Extent{128, 128, 128});
    while (voxels(extent_at(survey, share_that_fits, steps)) > most) {
      const double finest = 1.02 * std::ranges::min(steps);
      for (double& step : steps) step = std::max(step, finest);
    }
    return steps;
  }

  NetworkPlan network(const Survey& survey, DataShape shape) const override {
    shape.median_extent = extent_at(survey, share_that_fits, shape.spacing);
    return plan_classifier(shape);
  }
};

class IngestedClasses final : public IngestedWholeScans {
  void settle_labels(Cluster& cluster, const Path& source, Dataset& dataset,
                     const Reading& /*reading*/) const override {
    cluster.together([&] { list_classes(source, dataset); });
  }

  // One dataset may have only one class.
  Labelling join_labels(Cluster& cluster, std::span<const Path> paths, std::span<Dataset> parts,
                        const Labelling* store, const Reading& reading) const override {
    if (store != nullptr) return *store;
    Dataset all;
    std::map<std::string, std::string> spellings;
    for (const Dataset& part : parts) {
      for (const CaseFiles& files : part.cases) {
        const std::string name = class_named_by(files.class_name, part.labelling);
        all.cases.push_back(
            {.class_name = spellings.emplace(lower_case(name), name).first->second});
      }
    }
    settle_labels(cluster, paths.front(), all, reading);
    append(parts.front().doubts, all.doubts);
    return all.labelling;
  }

  void adopt_labels(const Path& /*source*/, const Labelling& stored,
                    Dataset& dataset) const override {
    for (CaseFiles& files : dataset.cases) {
      files.class_name = class_named_by(files.class_name, dataset.labelling);
      for (const LabelPlan& known : stored.labels) {
        if (lower_case(known.name) == lower_case(files.class_name)) files.class_name = known.name;
      }
    }
    std::erase_if(dataset.cases, [&](const CaseFiles& files) {
      if (std::ranges::count(stored.labels, files.class_name, &LabelPlan::name) > 0) return false;
      dataset.problems.push_back(concat(files.name, ": its class \"", abridged(files.class_name),
                                        "\" is not one of the store's; spell it as `voxtrain "
                                        "inspect` does, or pack all the cases anew"));
      return true;
    });
    dataset.labelling = stored;
  }

  void index_targets(StoreIndex& index, const CaseFiles& files) const override {
    index.classes.push_back(
        std::ranges::find(index.plan.labels, files.class_name, &LabelPlan::name)->value);
  }
};

class IngestedAnswers : public IngestedWholeScans {
  void settle_labels(Cluster& cluster, const Path& source, Dataset& dataset,
                     const Reading& /*reading*/) const override {
    cluster.together([&] { check_answers(source, dataset); });
  }

  Labelling join_labels(Cluster& cluster, std::span<const Path> paths, std::span<Dataset> parts,
                        const Labelling* store, const Reading& reading) const override {
    if (store != nullptr) return *store;
    Dataset all{.task = parts.front().task};
    std::set<std::string> names;
    for (const Dataset& part : parts) {
      for (const LabelPlan& label : part.labelling.labels) {
        if (names.insert(lower_case(label.name)).second)
          all.labelling.labels.push_back({label.name, static_cast<int>(names.size()) - 1});
      }
    }
    for (std::size_t i = 0; i < parts.size(); ++i) {
      Dataset part = parts[i];
      cluster.together([&] { adopt_labels(paths[i], all.labelling, part); });
      append(all.cases, part.cases);
    }
    settle_labels(cluster, paths.front(), all, reading);
    append(parts.front().doubts, all.doubts);
    return all.labelling;
  }

  void adopt_labels(const Path& source, const Labelling& stored, Dataset& dataset) const override {
    reorder_answers(source, stored, dataset);
  }

  void index_targets(StoreIndex& index, const CaseFiles& files) const override {
    index.answers.insert(index.answers.end(), files.answers.begin(), files.answers.end());
  }
};

class IngestedNumbers final : public IngestedAnswers {
  std::vector<Scale> scales(const Dataset& dataset) const override { return scales_of(dataset); }
};

class IngestedWithoutLabels final : public WithoutMasks {
  void settle_labels(Cluster& /*cluster*/, const Path& /*source*/, Dataset& dataset,
                     const Reading& /*reading*/) const override {
    dataset.labelling = {labels_for_channels(dataset.channels.size())};
  }

  Labelling join_labels(Cluster& /*cluster*/, std::span<const Path> /*paths*/,
                        std::span<Dataset> parts, const Labelling* /*store*/,
                        const Reading& /*reading*/) const override {
    return {labels_for_channels(parts.front().channels.size())};
  }

  void adopt_labels(const Path& /*source*/, const Labelling& stored,
                    Dataset& dataset) const override {
    dataset.labelling = stored;
  }
};

}  // namespace

const PackTask& PackTask::of(tasks::Classification /*task*/) { return the<IngestedClasses>(); }
const PackTask& PackTask::of(tasks::Findings /*task*/) { return the<IngestedAnswers>(); }
const PackTask& PackTask::of(tasks::Regression /*task*/) { return the<IngestedNumbers>(); }
const PackTask& PackTask::of(tasks::Restoration /*task*/) { return the<IngestedWithoutLabels>(); }

}  // namespace voxtrain
