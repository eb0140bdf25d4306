#include "evaluate.hpp"

#include "voxtrain/base/table.hpp"
#include "voxtrain/pack/assign_folds.hpp"
#include "voxtrain/predict/predict_task.hpp"

namespace voxtrain {
namespace {

using CasesByName = std::map<std::string, CaseFiles>;

/// By name in UTF-8, as a table has them.
CasesByName find_references(const EvaluateOptions& options) {
  CasesByName cases;
  if (is_manifest(options.references)) {
    const Dataset listed = read_manifest(options.references, ManifestUse::scoring, options.reading);
    for (const CaseFiles& files : listed.cases) cases[name_as_utf8(files.name)] = files;
    return cases;
  }
  Doubts passed_over;
  for (const auto& [name, file] : find_masks(options.references, passed_over))
    cases[name_as_utf8(name)] = {.name = name, .mask = file};
  heed(passed_over, options.scrutiny, options.references);
  return cases;
}

}  // namespace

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

std::vector<std::int32_t> groups_of(const std::vector<CaseFiles>& cases) {
  std::vector<std::uint64_t> hashes(cases.size());
  std::ranges::transform(cases, hashes.begin(), group_hash);
  return group_numbers(hashes);
}

Table read_predictions(const Path& file) {
  return parse_table(
      read_table_text(file), file, [](const std::string& title) { return title == "case"; },
      "case");
}

Scores evaluate(Cluster& cluster, const EvaluateOptions& options) {
  const Labelling labelling = cluster.together([&] {
    return options.description.empty() ? Labelling() : read_labelling(options.description);
  });
  const std::string table =
      cluster.from_root([&] { return class_table_in(options.predictions).string(); });
  const Task task = cluster.together([&]() -> Task {
    if (table.empty()) return tasks::Segmentation();
    if (!is_manifest(options.references)) return tasks::Classification();
    const Task listed =
        read_manifest(options.references, ManifestUse::scoring, options.reading).task;
    return traits_of(listed).is_dense ? tasks::Classification() : listed;
  });
  Scores scores = part_of<PredictTask>(task).evaluate(cluster, labelling, options);
  // Where all were trained on, that is what was asked for, and a note says so.
  const bool leaves_out = !options.scrutiny.allowed.contains(Doubt::trained_on) &&
                          caveats_of(scores).trained_count() < std::ssize(cases_of(scores));
  std::visit(
      [&](auto& known) {
        known.caveats.leaves_out = leaves_out && known.caveats.trained_count() > 0;
      },
      scores);
  return scores;
}

}  // namespace voxtrain
