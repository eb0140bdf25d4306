#include <set>

#include "stamps.hpp"
#include "voxtrain/base/table.hpp"
#include "voxtrain/infer/folders.hpp"

namespace voxtrain {
namespace {

using CasesByName = std::map<std::string, CaseFiles>;

/// By name in UTF-8, as a table has them.
CasesByName find_references(const EvaluateOptions& options) {
  CasesByName cases;
  if (is_manifest(options.references)) {
    for (CaseFiles& files : read_manifest(options.references, ManifestUse::scoring))
      cases[name_as_utf8(files.name)] = files;
    return cases;
  }
  Warnings passed_over;
  for (const auto& [name, file] : find_volumes(options.references, passed_over))
    cases[name_as_utf8(name)] = {.name = name, .mask = file};
  heed(passed_over, options.is_strict, options.references);
  return cases;
}

/// The reference of each of `names`, in order.
std::vector<CaseFiles> pair_up(const std::vector<std::string>& names,
                               const EvaluateOptions& options) {
  CasesByName references = find_references(options);
  std::vector<CaseFiles> cases;
  for (const std::string& name : names) {
    auto found = references.extract(name_as_utf8(name));
    if (found.empty()) found = references.extract(name_as_utf8(name) + ".seg");  // Slicer's
    require(!found.empty(), options.predictions.string(), ": ", name,
            " has no reference of that name in ", options.references.string(),
            "; add one, or take this prediction out");
    cases.emplace_back(found.mapped()).name = name;
  }
  if (!references.empty() && !options.skip_missing) {
    fail(options.predictions.string(), ": has no prediction for ",
         counted(std::ssize(references), "reference"), ", such as ", references.begin()->first,
         "; predict them, or give --skip-missing to score the rest");
  }
  return cases;
}

/// A prediction and its reference, on one grid.
std::pair<Mask, Mask> read_pair(const CaseFiles& files, const Labelling& labelling, Regrid regrid) {
  Mask predicted = read_mask(files.images.front(), labelling);
  Mask reference = read_mask(files.mask, labelling);
  if (voxels(predicted.grid.extent) < voxels(reference.grid.extent) &&
      predicted.grid.is_on_lattice_of(reference.grid)) {
    fit_mask(predicted, reference.space, reference.file, regrid);
  } else {
    fit_mask(reference, predicted.space, predicted.file, regrid);
  }
  if (!labelling.labels.empty()) {
    for (const Mask* mask : {&reference, &predicted})
      label_indices(*mask, labelling);  // refuses an undeclared label
  }
  return {std::move(predicted), std::move(reference)};
}

/// What only shows over all the cases.
Warnings doubts_about(const std::vector<Overlap>& overlaps, const std::vector<std::string>& stamps,
                      const EvaluateOptions& options) {
  std::set<std::int64_t> predicted;
  std::set<std::int64_t> wanted;
  for (const Overlap& overlap : overlaps) {
    if (overlap.predicted > 0) predicted.insert(overlap.label);
    if (overlap.reference > 0) wanted.insert(overlap.label);
  }
  Warnings doubts;
  if (!predicted.empty() && !wanted.empty() &&
      std::ranges::find_first_of(predicted, wanted) == predicted.end())
    doubts.push_back(concat(options.predictions.string(), ": has the labels ",
                            abridged(join(predicted, ", ")), ", and ", options.references.string(),
                            " only ", abridged(join(wanted, ", ")),
                            "; they share no label, so every score is 0"));
  std::set<std::string> models;
  for (const std::string& stamp : stamps) models.insert(model_in(stamp));
  models.erase("");
  // The held-out masks of several folds belong together, and so are only noted.
  if (models.size() > 1)
    note(options.predictions.string(), " has the masks of ", models.size(), " different models");
  return doubts;
}

MaskScores evaluate_masks(Cluster& cluster, const Labelling& labelling,
                          const EvaluateOptions& options) {
  std::vector<CaseFiles> cases;
  cluster.on_root([&] {
    Warnings passed_over;
    const auto predicted = find_volumes(options.predictions, passed_over);
    heed(passed_over, options.is_strict, options.predictions);
    std::vector<std::string> names;
    for (const auto& [name, file] : predicted) names.push_back(name);
    cases = pair_up(names, options);
    for (CaseFiles& files : cases) {
      require(!files.mask.empty(), options.references.string(), ": gives no mask for ", files.name,
              "; add one in a column named mask");
      files.images = {predicted.at(files.name)};
    }
  });
  cases = gather_cases(cluster, cases);
  const Measuring how{labelling.scored(), labelling.ignored, options.tolerance,
                      [&] { cluster.progress(); }};

  std::vector<Overlap> overlaps;
  std::vector<std::string> stamps;
  std::vector<double> ignored_shares;
  Warnings warnings;
  SegmentValues segments;
  auto problems = visit_cases(cluster, "scoring", cases, [&](std::size_t index) {
    const auto [predicted, reference] = read_pair(cases[index], labelling, options.regrid);
    stamps.push_back(predicted.description);
    if (const std::vector<std::uint16_t>& values = reference.values.values; labelling.ignored)
      ignored_shares.push_back(static_cast<double>(std::ranges::count(values, *labelling.ignored)) /
                               static_cast<double>(values.size()));
    for (const Mask* mask : {&predicted, &reference}) {
      std::ranges::copy(mask->warnings, std::back_inserter(warnings));
      segments.add(cases[index].name, mask->unnamed);
    }
    std::ranges::copy(measure(static_cast<std::int64_t>(index), predicted.values, reference.values,
                              reference.grid.spacing(), how),
                      std::back_inserter(overlaps));
  });
  for (const auto& [name, conflict] : segments.conflicts(cluster)) problems.push_back(conflict);
  require<SharedError>(problems.empty(), options.predictions.string(), ": has ",
                       list_problems(problems));
  overlaps = cluster.gather(overlaps);
  stamps = cluster.gather(stamps);
  warnings = cluster.gather(warnings);
  warnings.erase(std::ranges::unique(warnings).begin(), warnings.end());
  std::ranges::move(doubts_about(overlaps, stamps, options), std::back_inserter(warnings));
  heed(warnings, options.is_strict, options.predictions);

  std::vector<RegionPlan> regions = how.regions;
  if (regions.empty()) {
    std::set<int> values;
    for (const Overlap& overlap : overlaps) values.insert(static_cast<int>(overlap.label));
    for (const int value : values) regions.push_back({"", {value}, value});
  }
  std::vector<std::string> names;
  for (const CaseFiles& files : cases) names.push_back(files.name);
  MaskScores scores = MaskScores::of(std::move(names), regions, overlaps, options.tolerance);
  std::ranges::transform(stamps, std::back_inserter(scores.caveats.trained_on), says_trained);
  for (const double share : cluster.gather(ignored_shares))
    scores.caveats.ignored_share += share / static_cast<double>(cases.size());
  return scores;
}

ClassScores evaluate_classes(const Path& file, const Labelling& labelling,
                             const EvaluateOptions& options) {
  const Table table = parse_table(
      as_utf8(read_text(file, max_description_bytes), file), file,
      [](const std::string& title) { return title == "case"; }, "case");
  ClassScores scores;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    if (!table.header[column].starts_with("p_")) continue;
    columns.push_back(column);
    scores.classes.push_back(table.titles[column].substr(2));
  }
  require(columns.size() >= 2 && !table.rows.empty(), file.string(),
          ": needs a row for each case, and a column p_NAME for each class; give what `voxtrain "
          "predict` wrote");
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    scores.cases.push_back(from_csv_text(table.rows[i][table.column("case")]));
    for (const std::size_t column : columns) {
      const double probability = parse_number(table.rows[i][column]).value_or(-1);
      require(probability >= 0 && probability <= 1.001, file.string(), ": line ", table.lines[i],
              " has a probability that is not from 0 to 1; correct it");
      scores.probabilities.push_back(static_cast<float>(probability));
    }
  }
  scores.caveats.trained_on = trained_rows(std::filesystem::absolute(file).parent_path(), scores);
  std::set<std::string> guesses;
  for (const CaseFiles& files : pair_up(scores.cases, options)) {
    auto found = std::ranges::find(scores.classes, class_named_by(files.class_name, labelling));
    const std::int64_t number = parse_integer(files.class_name).value_or(-1);
    if (found == scores.classes.end() && labelling.labels.empty() &&
        !parse_number(scores.classes.front()) && number >= 0 &&
        number < std::ssize(scores.classes)) {
      found = scores.classes.begin() + number;
      guesses.insert(concat(number, " for ", *found));
    }
    require(found != scores.classes.end(), options.references.string(), ": the class of ",
            files.name, " is \"", files.class_name, "\", and the model's are ",
            join(scores.classes, ", "),
            "; give a manifest with those in a column named class, or name its numbers with "
            "--dataset-json");
    scores.truth.push_back(static_cast<std::int32_t>(found - scores.classes.begin()));
  }
  if (!guesses.empty())
    heed({concat(options.references.string(), ": has numbers for classes, and they are taken as ",
                 join(guesses, ", "), "; give the --dataset-json that `pack` had")},
         options.is_strict, options.references);
  return scores;
}

}  // namespace

Scores evaluate(Cluster& cluster, const EvaluateOptions& options) {
  const std::string table = cluster.from_root([&] {
    const Path inside = options.predictions / class_table_name;
    if (is_manifest(options.predictions)) return options.predictions.string();
    return std::filesystem::exists(inside) ? inside.string() : "";
  });
  const Labelling labelling = cluster.together([&] {
    return options.description.empty() ? Labelling() : read_labelling(options.description);
  });
  if (table.empty()) return evaluate_masks(cluster, labelling, options);
  return cluster.together([&] { return evaluate_classes(table, labelling, options); });
}

}  // namespace voxtrain
