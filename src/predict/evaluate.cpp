#include "voxtrain/predict/evaluate.hpp"

#include "tasks/evaluations.hpp"
#include "voxtrain/dataset/dataset_json.hpp"
#include "voxtrain/predict/folders.hpp"
#include "voxtrain/scores/breakdown.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

/// The table that `predictions` is or holds; empty if there is none.
Path class_table_in(const Path& predictions) {
  if (is_manifest(predictions)) return predictions;
  const Path inside = predictions / class_table_name;
  return std::filesystem::exists(inside) ? inside : Path();
}

/// The references say which task it is of.
Scores evaluate_table(const Path& table, const Labelling& labelling,
                      const EvaluateOptions& options) {
  const Task task =
      is_manifest(options.references)
          ? read_manifest(options.references, ManifestUse::scoring, options.reading).task
          : tasks::Classification();
  if (task == Task(tasks::Findings())) return evaluate_findings(table, options);
  if (task == Task(tasks::Regression())) return evaluate_values(table, options);
  return evaluate_classes(table, labelling, options);
}

}  // namespace

Scores evaluate_folder(Cluster& cluster, const EvaluateOptions& options) {
  const Labelling labelling = cluster.together([&] {
    return options.description.empty() ? Labelling() : read_labelling(options.description);
  });
  const std::string table =
      cluster.from_root([&] { return class_table_in(options.predictions).string(); });
  Scores scores = table.empty()
                      ? evaluate_masks(cluster, labelling, options)
                      : cluster.together([&] { return evaluate_table(table, labelling, options); });
  if (options.finds_lesions)
    cluster.together([&] { show_all_lesions(scores, options.predictions.string()); });
  // Where all were trained on, that is what was asked for, and a note says so.
  const std::int64_t trained = scores.caveats.trained_count();
  scores.caveats.leaves_out = !options.scrutiny.allowed.contains(Doubt::trained_on) &&
                              trained > 0 && trained < std::ssize(scores.cases);
  return scores;
}

void choose_columns(Scores& scores, const std::vector<std::string>& columns, const Path& manifest,
                    const Reading& reading) {
  CaseColumns& known = scores.caveats.columns;
  for (const std::string& given : columns) {
    const std::string name = column_name(name_as_utf8(given));
    scores.chosen_columns.push_back(name);
    if (manifest.empty()) {
      std::vector<std::string> names;
      for (const auto& [own, cells] : known) names.push_back(own);
      require<UsageError>(known.contains(name), "--by ", given, ": these cases have no such column",
                          names.empty() ? "" : ", but only " + some_of(names),
                          "; give --manifest, with a table that has it and a column named case");
      continue;
    }
    const std::map<std::string, std::string> cells = read_column(manifest, name, reading);
    std::set<std::string> values;
    for (const auto& [own, cell] : cells) values.insert(lower_case(cell));
    check_cohorts(name, values.size());
    std::vector<std::string> missing;
    known[name].clear();
    for (const std::string& own : scores.cases) {
      auto found = cells.find(name_as_utf8(own));
      if (found == cells.end()) found = cells.find(name_as_utf8(own) + ".seg");  // Slicer's
      if (found == cells.end())
        missing.push_back(own);
      else
        known[name].push_back(found->second);
    }
    require(missing.empty(), manifest.string(), ": has no row for ", some_of(missing),
            "; add one for each case that is scored");
  }
}

void show_all_lesions(Scores& scores, const std::string& source) {
  require<UsageError>(scores.are_of_masks(), source, ": is for ", traits_of(scores.task).name,
                      ", and only masks have lesions; leave out --lesions and --lesion-table");
  require(scores.lesions.has_value(), source,
          ": was scored by a release that counted no lesions; `predict --held-out`, and `evaluate "
          "--lesions` those masks");
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    scores.lesion_labels.insert(label);
}

}  // namespace voxtrain
