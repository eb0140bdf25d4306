// The commands that print scores.
#include "voxtrain/api/evaluate.hpp"
#include "command.hpp"
#include "reading_options.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain {
namespace {

struct Outputs {
  static Options options() {
    return {json_option,
            {"csv", "", "print a row for each case"},
            {"output", "DIR", "also write the scores there as HDF5, JSON and CSV"},
            overwrite_option};
  }

  explicit Outputs(const Arguments& arguments)
      : as_json(arguments.flag("json")),
        as_csv(arguments.flag("csv")),
        overwrite(arguments.flag("overwrite")),
        folder(arguments.text("output").value_or("")) {
    require<UsageError>(!as_json || !as_csv,
                        "give --json or --csv, not both; --output writes them all");
  }

  /// `more` goes into the JSON, and `above` before the table.
  [[nodiscard]] std::string of(const Scores& scores, const Json& more = Json::object(),
                               const std::string& above = "") const {
    if (!folder.empty()) write_score_files(folder, scores, overwrite);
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
};

Outcome run_evaluate(const Arguments& arguments, api::Session& session) {
  const Outputs outputs(arguments);
  const Scores scores = api::evaluate(
      session,
      {arguments.operands()[0], arguments.operands()[1],
       arguments.text("dataset-json").value_or(""),
       arguments.positive("surface-tolerance").value_or(default_surface_tolerance),
       arguments.flag("skip-missing"),
       reading_from(arguments, arguments.flag("resample"), arguments.flag("trust-indices")),
       scrutiny_from(arguments)});
  return {session.cluster.from_root([&] { return outputs.of(scores); })};
}

std::string summarise(const std::vector<Path>& folders, const Outputs& outputs) {
  const std::vector<FinishedRun> runs = read_folds(folders);
  return outputs.of(pooled_scores(runs), pooled_entries(runs), describe_folds(runs) + '\n');
}

Outcome run_summary(const Arguments& arguments, api::Session& session) {
  const Outputs outputs(arguments);
  const Scrutiny scrutiny = scrutiny_from(arguments, false);
  return {session.cluster.from_root(
      [&] { return summarise(runs_named(arguments.operands()[0], scrutiny), outputs); })};
}

}  // namespace

Command evaluate_command() {
  const Options options{
      {"skip-missing", "", "leave out references that have no prediction"},
      {"dataset-json", "FILE", "for the labels' names, regions, structures and the ignore label"},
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
