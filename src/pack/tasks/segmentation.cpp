#include "../joint_labels.hpp"
#include "../pack_task.hpp"
#include "../read_dataset.hpp"
#include "voxtrain/cases/prepare_case.hpp"
#include "voxtrain/cases/visit_cases.hpp"

namespace voxtrain {
namespace {

/// The values that the masks hold. A bad mask is reported later, with the rest.
void discover_labels(Cluster& cluster, const Path& manifest, Dataset& dataset,
                     const Reading& reading) {
  std::vector<std::int64_t> seen(max_label_value + 1);
  visit_cases(cluster, "finding labels", dataset.cases, [&](std::size_t index) {
    const Mask mask = read_mask(dataset.cases[index].mask, {}, nullptr, reading);
    std::vector<bool> has(seen.size());
    for (const std::uint16_t value : mask.values.values) has[value] = true;
    const auto count = std::ranges::count(has, true);
    if (count > max_classes)
      return;  // an image, which the survey reports for its undeclared labels
    for (std::size_t value = 1; value < seen.size(); ++value) seen[value] += has[value] ? 1 : 0;
    if (count > 2) ++seen[0];  // which so counts the masks with several labels
  });
  cluster.sum(seen);
  if (seen[0] == 0 && seen[1] > 0 && seen[255] > 0)
    dataset.doubts.push_back(doubt_about(manifest, Doubt::labels, counted(seen[1], "mask"),
                                         " have only the label 1, and ", seen[255],
                                         " only 255; they are trained as two labels"));
  dataset.labelling.labels = {{"background", 0}};
  for (int value = 1; value <= max_label_value; ++value) {
    if (seen[value] > 0) dataset.labelling.labels.push_back({concat("label ", value), value});
  }
  require<SharedError>(dataset.labelling.labels.size() <= max_classes, manifest.string(),
                       ": its masks have ", dataset.labelling.labels.size() - 1,
                       " labels, and the limit is ", max_classes - 1,
                       "; check that the mask column names masks");
}

/// Wherever the rules for reading masks name a label.
void respell(const std::string& from, const std::string& to, Labelling& labelling) {
  const auto rekey = [&](auto& by_label) {
    if (auto entry = by_label.extract(from)) by_label[to] = std::move(entry.mapped());
  };
  rekey(labelling.structures);
  rekey(labelling.structure_tags);
  for (auto* names :
       {&labelling.optional_structures, &labelling.undrawn_structures, &labelling.labels_drawn})
    std::ranges::replace(*names, from, to);
}

class IngestedMasks final : public PackTask {
  void settle_labels(Cluster& cluster, const Path& source, Dataset& dataset,
                     const Reading& reading) const override {
    settle_structures(cluster, source, dataset);
    if (dataset.labelling.labels.empty()) discover_labels(cluster, source, dataset, reading);
  }

  Labelling join_labels(Cluster& cluster, std::span<const Path> paths, std::span<Dataset> parts,
                        const Labelling* store, const Reading& reading) const override {
    std::vector<std::size_t> unnamed;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      settle_labels(cluster, paths[i], parts[i], reading);
      if (std::ranges::any_of(parts[i].labelling.labels, is_unnamed)) unnamed.push_back(i);
    }
    return cluster.together([&] {
      const bool are_values = store != nullptr ? std::ranges::any_of(store->labels, is_unnamed)
                                               : unnamed.size() == parts.size();
      for (const std::size_t i : unnamed) {
        require(are_values, paths[i].string(),
                ": does not name its labels, and those of several datasets are matched by name; "
                "put a dataset.json beside it, or give --dataset-json");
        parts[i].doubts.push_back(doubt_about(paths[i], Doubt::labels,
                                              "does not name its labels, so each value is taken to "
                                              "mean the same in all the datasets"));
      }
      return store != nullptr ? *store : joint_labelling(parts);
    });
  }

  void adopt_labels(const Path& source, const Labelling& stored, Dataset& dataset) const override {
    Labelling& own = dataset.labelling;
    // A store from a manifest alone has made up its labels' names.
    const auto is_stored = [&](const LabelPlan& label) {
      return std::ranges::any_of(stored.labels, [&](const LabelPlan& known) {
        return known.value == label.value &&
               (label.value == 0 || plain_name(known.name) == plain_name(label.name) ||
                is_unnamed(known));
      });
    };
    if (own.labels.empty()) {
      own = stored;
      return;
    }
    if (own.labels.size() != stored.labels.size() || !std::ranges::all_of(own.labels, is_stored) ||
        own.regions != stored.regions || (own.ignored && own.ignored != stored.ignored)) {
      dataset.sources = {source_within(stored, own, source)};
      dataset.sources.front().records = dataset.records;
      own = stored;
      return;
    }
    for (const LabelPlan& label : own.labels)
      respell(label.name, stored.labels[stored.index_of(label.value)].name, own);
    own.labels = stored.labels;
    own.regions = stored.regions;
    own.ignored = stored.ignored;
    if (own.structures.empty()) own.structures = stored.structures;
    if (own.optional_structures.empty()) own.optional_structures = stored.optional_structures;
    if (own.undrawn_structures.empty()) own.undrawn_structures = stored.undrawn_structures;
    if (own.structure_tags.empty()) own.structure_tags = stored.structure_tags;
  }

  std::vector<std::size_t> draw_telling_voxels(const Volume<float>& /*image*/,
                                               const Volume<Label>& labels, std::size_t count,
                                               Random random) const override {
    const auto is_foreground = [](Label label) { return label != 0 && label != ignored_label; };
    return draw_voxels(labels, is_foreground, count, random);
  }

  AxisSet mirror_axes(const LabelPlaces& places) const override { return places.safe_to_mirror(); }

  Doubts pack_targets(PackedCase& packed, Volume<Label>&& labels,
                      const DataPlan& plan) const override {
    add_labels(packed, std::move(labels), plan);
    return label_losses(packed, plan);
  }
};

}  // namespace

const PackTask& PackTask::of(tasks::Segmentation /*task*/) { return the<IngestedMasks>(); }

}  // namespace voxtrain
