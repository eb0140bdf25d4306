#include <set>

#include "voxtrain/base/table.hpp"
#include "voxtrain/infer/folders.hpp"

namespace voxtrain {
namespace {

using CasesByName = std::map<std::string, CaseFiles>;

CasesByName find_references(const Path& references) {
  CasesByName cases;
  if (is_manifest(references)) {
    for (CaseFiles& files : read_manifest(references, ManifestUse::scoring))
      cases[files.name] = files;
  } else {
    for (const auto& [name, file] : find_volumes(references))
      cases[name] = {.name = name, .mask = file};
  }
  return cases;
}

/// The reference of each of `names`, in order.
std::vector<CaseFiles> pair_up(const std::vector<std::string>& names,
                               const EvaluateOptions& options) {
  CasesByName references = find_references(options.references);
  std::vector<CaseFiles> cases;
  for (const std::string& name : names) {
    const auto found = references.extract(name);
    require(!found.empty(), options.predictions.string(), ": ", name,
            " has no reference of that name in ", options.references.string(),
            "; add one, or take this prediction out");
    cases.push_back(found.mapped());
  }
  if (!references.empty() && !options.skip_missing) {
    fail(options.predictions.string(), ": has no prediction for ",
         counted(std::ssize(references), "reference"), ", such as ", references.begin()->first,
         "; predict them, or give --skip-missing to score the rest");
  }
  return cases;
}

MaskScores evaluate_masks(Cluster& cluster, const EvaluateOptions& options) {
  std::vector<CaseFiles> cases;
  cluster.on_root([&] {
    const auto predicted = find_volumes(options.predictions);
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
  const Labelling labelling = cluster.together([&] {
    return options.description.empty() ? Labelling() : read_labelling(options.description);
  });
  const Measuring how{labelling.scored(), labelling.ignored, options.tolerance,
                      [&] { cluster.progress(); }};

  std::vector<Overlap> overlaps;
  const auto problems = visit_cases(cluster, "scoring", cases, [&](std::size_t index) {
    const CaseFiles& files = cases[index];
    const Mask predicted = read_mask(files.images.front());
    const Mask reference = read_mask(files.mask);
    check_same_grid(files.images.front(), predicted.grid, files.mask, reference.grid,
                    "resample one onto the other's grid");
    if (!labelling.labels.empty())
      label_indices(reference, labelling, files.mask);  // refuses an undeclared label
    std::ranges::copy(measure(static_cast<std::int64_t>(index), predicted.values, reference.values,
                              reference.grid.spacing(), how),
                      std::back_inserter(overlaps));
  });
  require<SharedError>(problems.empty(), options.predictions.string(), ": has ",
                       list_problems(problems));
  overlaps = cluster.gather(overlaps);

  std::vector<RegionPlan> regions = how.regions;
  if (regions.empty()) {
    std::set<int> values;
    for (const Overlap& overlap : overlaps) values.insert(static_cast<int>(overlap.label));
    for (const int value : values) regions.push_back({"", {value}, value});
  }
  std::vector<std::string> names;
  for (const CaseFiles& files : cases) names.push_back(files.name);
  return MaskScores::of(std::move(names), regions, overlaps, options.tolerance);
}

ClassScores evaluate_classes(const Path& file, const EvaluateOptions& options) {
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
  for (const CaseFiles& files : pair_up(scores.cases, options)) {
    auto found = std::ranges::find(scores.classes, files.class_name);
    // The manifest may have the numbers that a dataset.json gave names to.
    const std::int64_t number = parse_integer(files.class_name).value_or(-1);
    if (found == scores.classes.end() && !parse_number(scores.classes.front()) && number >= 0 &&
        number < std::ssize(scores.classes))
      found = scores.classes.begin() + number;
    require(found != scores.classes.end(), options.references.string(), ": the class of ",
            files.name, " is \"", files.class_name, "\", and the model's are ",
            join(scores.classes, ", "), "; give a manifest with those in a column named class");
    scores.truth.push_back(static_cast<std::int32_t>(found - scores.classes.begin()));
  }
  return scores;
}

}  // namespace

Scores evaluate(Cluster& cluster, const EvaluateOptions& options) {
  const std::string table = cluster.from_root([&] {
    const Path inside = options.predictions / class_table_name;
    if (is_manifest(options.predictions)) return options.predictions.string();
    return std::filesystem::exists(inside) ? inside.string() : "";
  });
  if (table.empty()) return evaluate_masks(cluster, options);
  return cluster.together([&] { return evaluate_classes(table, options); });
}

}  // namespace voxtrain
