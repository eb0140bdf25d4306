#include <set>

#include "../stamps.hpp"
#include "evaluations.hpp"
#include "model_values.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/drawn_labels.hpp"
#include "voxtrain/cases/fit_mask.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/cases/segment_values.hpp"
#include "voxtrain/cases/visit_cases.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dataset/folders.hpp"
#include "voxtrain/scores/mask_scores.hpp"

namespace voxtrain {
namespace {

/// What the values and the structures of each side mean.
struct Labellings {
  Labelling predicted;
  Labelling reference;
};

/// Contours go on the grid of a mask that is a volume, or else on that of the scan.
std::pair<Mask, Mask> read_masks(const CaseFiles& files, const Labellings& labellings,
                                 const Reading& reading) {
  const Path& prediction = files.images.front();
  const auto is_drawn = [](const Path& file) { return dicom_segmentations().holds(file); };
  const auto has_structures = [&](const Path& file) {
    return is_drawn(file) || is_structure_folder(file);
  };
  const auto read = [&](const Path& file, const ScanPlace* place) {
    return read_mask(file, &file == &prediction ? labellings.predicted : labellings.reference,
                     place, reading);
  };
  require(
      !labellings.reference.labels.empty() ||
          !(has_structures(prediction) || has_structures(files.mask)),
      (has_structures(prediction) ? prediction : files.mask).string(),
      ": has structures, which are matched by name; give the --dataset-json that names the labels");
  if (!is_drawn(prediction)) {
    Mask predicted = read(prediction, nullptr);
    Mask reference = read(files.mask, &predicted);
    return {std::move(predicted), std::move(reference)};
  }
  std::optional<Scan> scan;
  if (is_drawn(files.mask) && files.images.size() > 1) scan = read_placed(files.images[1], reading);
  require(scan || !is_drawn(files.mask), files.mask.string(),
          ": and its prediction are both contours, which need their scan's grid; give the "
          "references as a manifest with an image column");
  Mask reference = read(files.mask, scan ? &*scan : nullptr);
  Mask predicted = read(prediction, scan ? static_cast<const ScanPlace*>(&*scan) : &reference);
  return {std::move(predicted), std::move(reference)};
}

/// A prediction and its reference, on one grid.
std::pair<Mask, Mask> read_pair(const CaseFiles& files, const Labellings& labellings,
                                const Reading& reading) {
  auto [predicted, reference] = read_masks(files, labellings, reading);
  if (is_bare_prediction(reference))
    reference.doubts.push_back(
        doubt_about(reference.file, Doubt::predicted_reference,
                    "is a prediction of voxtrain's, so the scores are no measure of accuracy"));
  if (voxels(predicted.grid.extent) < voxels(reference.grid.extent) &&
      predicted.grid.is_on_lattice_of(reference.grid)) {
    fit_mask(predicted, reference, reference.file, reading);
  } else {
    fit_mask(reference, predicted, predicted.file, reading);
  }
  if (!labellings.reference.labels.empty()) {
    label_indices(reference, labellings.reference);  // refuses an undeclared label
    try {
      label_indices(predicted, labellings.predicted);
    } catch (const Error& error) {
      fail(error.what(), "; or if its model has labels of its own, name that with --labels-of");
    }
  }
  return {std::move(predicted), std::move(reference)};
}

/// Where no dataset.json names them, the labels are the values that the masks or `labels_drawn`
/// have.
Labelling labelling_of_values(const std::vector<RegionPlan>& regions,
                              const std::vector<CaseFiles>& cases) {
  Labelling labelling{{{"background", 0}}};
  const auto add = [&](std::int64_t value) {
    if (std::ranges::count(labelling.labels, value, &LabelPlan::value) == 0)
      labelling.labels.push_back({concat("label ", value), static_cast<int>(value)});
  };
  for (const RegionPlan& region : regions) add(region.painted);
  for (const CaseFiles& files : cases) {
    for (const std::string& name : files.labels_drawn) add(parse_integer(name).value_or(0));
  }
  return labelling;
}

/// `lacking` has the cases and outputs of the structures that the references turned out not to
/// have.
Doubts leave_out_undrawn(Scores& scores, const std::vector<CaseFiles>& cases,
                         const Labelling& labelling,
                         const std::vector<std::array<std::size_t, 2>>& lacking,
                         const Path& references) {
  for (const auto& [row, output] : lacking)
    leave_out(scores, row, output - labelling.first_scored());
  Doubts doubts;
  for (std::size_t row = 0; row < cases.size(); ++row) {
    DrawnLabels listed;
    if (const auto problem =
            problem_in(cases[row], [&] { listed = listed_labels(cases[row], labelling); }))
      fail(references.string(), ": ", cases[row].name, ": ", *problem);
    for (std::size_t label = 0; label < scores.labels.size(); ++label) {
      if (listed[labelling.first_scored() + label] != 0) continue;
      // A region's values may be those of others that are drawn.
      if (labelling.regions.empty() && scores.at(Scores::reference_volume, row, label) > 0)
        doubts.push_back(doubt_about(
            cases[row].mask, Doubt::undrawn_label, "has label ", scores.labels[label].key,
            ", which its labels_drawn leaves out, and so it is not scored; add it there"));
      leave_out(scores, row, label);
    }
  }
  return doubts;
}

/// What only shows over all the cases.
Doubts doubts_about(const std::vector<Overlap>& overlaps, const std::vector<std::string>& stamps,
                    const EvaluateOptions& options) {
  std::set<std::int64_t> predicted;
  std::set<std::int64_t> wanted;
  for (const Overlap& overlap : overlaps) {
    if (overlap.predicted > 0) predicted.insert(overlap.label);
    if (overlap.reference > 0) wanted.insert(overlap.label);
  }
  Doubts doubts;
  if (!predicted.empty() && !wanted.empty() &&
      std::ranges::find_first_of(predicted, wanted) == predicted.end())
    doubts.push_back(doubt_about(
        options.predictions, Doubt::labels, "has the labels ", abridged(join(predicted, ", ")),
        ", and ", options.references.string(), " only ", abridged(join(wanted, ", ")),
        "; they share no label, so every score is 0"));
  std::set<std::string> models;
  for (const std::string& stamp : stamps) models.insert(model_in(stamp));
  models.erase("");
  // The held-out masks of several folds belong together, and so are only noted.
  if (models.size() > 1)
    note(options.predictions.string(), " has the masks of ", models.size(), " different models");
  return doubts;
}

}  // namespace

Scores evaluate_masks(Cluster& cluster, const Labelling& labelling,
                      const EvaluateOptions& options) {
  std::vector<CaseFiles> cases;
  cluster.on_root([&] {
    Doubts passed_over;
    const auto predicted = find_masks(options.predictions, passed_over);
    heed(passed_over, options.scrutiny, options.predictions);
    std::vector<std::string> names;
    for (const auto& [name, file] : predicted) names.push_back(name);
    cases = pair_up(names, options);
    for (CaseFiles& files : cases) {
      require(!files.mask.empty(), options.references.string(), ": gives no mask for ", files.name,
              "; add one in a column named mask");
      files.images.insert(files.images.begin(), predicted.at(files.name));
    }
  });
  cases = gather_cases(cluster, cases);
  const Measuring how{labelling.scored(), labelling.ignored, options.tolerance,
                      [&] { cluster.progress(); }};

  Labelling as_predicted = labelling;
  as_predicted.label_map = cluster.together([&] {
    return options.model.empty() ? std::map<int, int>()
                                 : values_from_model(options.model, labelling);
  });
  std::vector<Lesion> lesions;
  std::vector<std::array<std::size_t, 2>> lacking;
  std::vector<Overlap> overlaps;
  std::vector<std::string> stamps;
  std::vector<double> ignored_shares;
  std::array<std::int64_t, 1> in_pixels{};
  Doubts doubts;
  SegmentValues segments;
  auto problems = visit_cases(cluster, "scoring", cases, [&](std::size_t index) {
    const CaseFiles& files = cases[index];
    const DrawnLabels listed =
        labelling.labels.empty() ? DrawnLabels() : listed_labels(files, labelling);
    const auto [predicted, reference] =
        read_pair(files, {as_predicted, expecting_only(listed, labelling)}, options.reading);
    for (std::size_t output = 0;
         const std::uint8_t is_drawn : drawn_in(reference, listed, labelling)) {
      if (is_drawn != listed[output]) lacking.push_back({index, output});
      ++output;
    }
    if (options.finds_lesions)
      append(lesions, find_lesions(static_cast<std::int64_t>(index), predicted.values,
                                   reference.values, reference.grid.spacing(), how));
    stamps.push_back(predicted.description);
    if (is_in_pixels(predicted.is_picture || reference.is_picture, reference.grid.spacing(),
                     options.reading))
      ++in_pixels[0];
    if (const auto& values = reference.values.values; labelling.ignored)
      ignored_shares.push_back(static_cast<double>(std::ranges::count(values, *labelling.ignored)) /
                               static_cast<double>(values.size()));
    for (const Mask* mask : {&predicted, &reference}) {
      append(doubts, mask->doubts);
      segments.add(cases[index].name, mask->unnamed);
    }
    append(overlaps, measure(static_cast<std::int64_t>(index), predicted.values, reference.values,
                             reference.grid.spacing(), how));
  });
  for (const auto& [name, conflict] : segments.conflicts(cluster)) problems.push_back(conflict);
  require<SharedError>(problems.empty(), options.predictions.string(), ": has ",
                       list_problems(problems));
  overlaps = cluster.gather(overlaps);
  cluster.sum(in_pixels);
  stamps = cluster.gather(stamps);
  doubts = gather_doubts(cluster, doubts);
  expect_geometry(doubts, {.source = {.lacks_geometry = true}});  // the two lie alike all the same
  append(doubts, doubts_about(overlaps, stamps, options));

  std::vector<RegionPlan> regions = how.regions;
  if (regions.empty()) {
    std::set<int> values;
    for (const Overlap& overlap : overlaps) values.insert(static_cast<int>(overlap.label));
    for (const int value : values) regions.push_back({"", {value}, value});
  }
  std::vector<std::string> names;
  for (const CaseFiles& files : cases) names.push_back(files.name);
  Scores scores = mask_scores(std::move(names), regions, overlaps, options.tolerance,
                              in_pixels[0] == std::ssize(cases));
  lacking = cluster.gather(lacking);
  append(doubts, cluster.together([&] {
    return leave_out_undrawn(
        scores, cases, labelling.labels.empty() ? labelling_of_values(regions, cases) : labelling,
        lacking, options.references);
  }));
  heed(doubts, options.scrutiny, options.predictions);
  if (options.finds_lesions) add_lesions(scores, regions, cluster.gather(lesions));
  std::ranges::transform(stamps, std::back_inserter(scores.caveats.trained_on), says_trained);
  scores.caveats.groups = groups_of(cases);
  for (const double share : cluster.gather(ignored_shares))
    scores.caveats.ignored_share += share / static_cast<double>(cases.size());
  return scores;
}

}  // namespace voxtrain
