// The commands that print scores.
#include "voxtrain/api/evaluate.hpp"
#include "command.hpp"
#include "reading_options.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/scores/lesion_scores.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain {
namespace {

struct Outputs {
  static Options options() {
    return {{"lesions", "", "also count each label's lesions: found, missed and false"},
            {"lesion-table", "FILE", "and write a row for each lesion there, as CSV"},
            by_option,
            manifest_option,
            json_option,
            {"csv", "", "print a row for each case"},
            {"output", "DIR", "also write the scores there as HDF5, JSON and CSV"},
            overwrite_option};
  }

  explicit Outputs(const Arguments& arguments)
      : as_json(arguments.flag("json")),
        as_csv(arguments.flag("csv")),
        overwrite(arguments.flag("overwrite")),
        folder(arguments.text("output").value_or("")),
        lesion_table(arguments.text("lesion-table").value_or("")),
        shows_lesions(arguments.flag("lesions") || !lesion_table.empty()),
        columns(arguments.names("by").value_or(std::vector<std::string>())),
        manifest(manifest_from(arguments)) {
    require<UsageError>(!as_json || !as_csv,
                        "give --json or --csv, not both; --output writes them all");
  }

  /// `more` goes into the JSON, and `above` before the table.
  [[nodiscard]] std::string of(const Scores& scores, const Json& more = Json::object(),
                               const std::string& above = "") const {
    if (!lesion_table.empty()) check_replaceable(lesion_table, overwrite);
    if (!folder.empty()) write_score_files(folder, scores, overwrite);
    if (lesion_table.has_parent_path()) make_folder(lesion_table.parent_path());
    if (!lesion_table.empty()) write_atomically(lesion_table, lesion_csv_of(scores));
    if (as_csv) {
      for (const std::string& line : scores.caveats.lines()) note("note: ", line);
    }
    if (!as_json) return as_csv ? csv_of(scores) : above + describe(scores);
    Json json = json_of(scores);
    json.update(more);
    return json_text(json);
  }

  bool as_json;
  bool as_csv;
  bool overwrite;
  Path folder;
  Path lesion_table;
  bool shows_lesions;
  std::vector<std::string> columns;
  Path manifest;
};

Outcome run_evaluate(const Arguments& arguments, api::Session& session) {
  const Outputs outputs(arguments);
  const EvaluateOptions options{
      .predictions = arguments.operands()[0],
      .references = arguments.operands()[1],
      .description = arguments.text("dataset-json").value_or(""),
      .tolerance = arguments.positive("surface-tolerance").value_or(default_surface_tolerance),
      .skip_missing = arguments.flag("skip-missing"),
      .reading =
          reading_from(arguments, arguments.flag("resample"), arguments.flag("trust-indices")),
      .scrutiny = scrutiny_from(arguments),
      .finds_lesions = outputs.shows_lesions,
      .model = arguments.text("labels-of").value_or("")};
  const Path manifest = outputs.manifest.empty() && is_manifest(options.references)
                            ? options.references
                            : outputs.manifest;
  const Reading reading = manifest == options.references ? options.reading : Reading();
  // Before the masks are read, which may take hours.
  session.cluster.on_root([&] {
    Scores none;
    choose_columns(none, outputs.columns, manifest, reading);
    if (!outputs.lesion_table.empty()) check_replaceable(outputs.lesion_table, outputs.overwrite);
  });
  Scores scores = api::evaluate(session, options);
  return {session.cluster.from_root([&] {
    choose_columns(scores, outputs.columns, manifest, reading);
    return outputs.of(scores);
  })};
}

std::string summarise(const std::string& names, const Scrutiny& scrutiny, const Outputs& outputs) {
  const std::vector<FinishedRun> runs = read_folds(runs_named(names, scrutiny));
  Scores scores = pooled_scores(runs);
  if (outputs.shows_lesions) show_all_lesions(scores, names);
  choose_columns(scores, outputs.columns, outputs.manifest);
  return outputs.of(scores, pooled_entries(runs), describe_folds(runs) + '\n');
}

Outcome run_summary(const Arguments& arguments, api::Session& session) {
  const Outputs outputs(arguments);
  const Scrutiny scrutiny = scrutiny_from(arguments, false);
  return {session.cluster.from_root(
      [&] { return summarise(arguments.operands()[0], scrutiny, outputs); })};
}

}  // namespace

Command evaluate_command() {
  const Options options{
      {"skip-missing", "", "leave out references that have no prediction"},
      {"dataset-json", "FILE", "for the labels' names, regions, structures and the ignore label"},
      {"labels-of", "RUN", "the model that predicted, if its labels have other values than those"},
      {"resample", "", "bring a reference that is on another grid onto its prediction's"},
      trust_indices_option,
      strict_option,
      allow_option,
      column_option,
      tolerance_option};
  return {"evaluate",
          "PREDICTIONS REFERENCES",
          "Score masks, classes, findings or values against a folder of masks or a manifest",
          "voxtrain evaluate masks labelsTs --json",
          options + reading_options() + Outputs::options(),
          run_evaluate};
}

Command summary_command() {
  return {"summary",
          "RUNS",
          "Pool the validation scores of several folds' runs",
          "voxtrain summary results/fold-0,results/fold-1 --output scores",
          Outputs::options() + Options{allow_option},
          run_summary};
}

}  // namespace voxtrain
