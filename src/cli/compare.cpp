#include <iomanip>

#include "command.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/scores/comparison.hpp"

namespace voxtrain {
namespace {

struct Contender {
  Contender(const std::string& text, const Scrutiny& scrutiny)
      : name(text), runs(read_folds(runs_named(text, scrutiny))), scores(pooled_scores(runs)) {}

  [[nodiscard]] std::vector<std::pair<std::string, std::string>> settings() const {
    const Results& results = runs.front().results;
    auto values = named_values(results.settings);
    std::erase_if(values, [](const auto& entry) { return entry.first == "--fold"; });
    values.emplace_back(
        "--init-from", results.settings.init_from.empty() ? "not set" : results.settings.init_from);
    if (results.provenance.contains("precision"))
      values.emplace_back("--precision", results.provenance.at("precision"));
    return values;
  }

  std::string name;
  std::vector<FinishedRun> runs;
  Scores scores;
};

/// "first", "second", or nothing if the interval allows either.
std::string winner_by(const Estimate& difference, const Metric& metric) {
  if (!(difference.low > 0 || difference.high < 0)) return {};
  return (difference.low > 0) != metric.is_error ? "second" : "first";
}

/// Why no interval can show a winner.
std::vector<std::string> obstacles_in(const PairedScores& paired) {
  // With fewer, a bootstrap's interval is far too narrow.
  constexpr int enough = 10;
  std::vector<std::string> obstacles;
  if (paired.groups < enough)
    obstacles.push_back(concat("it takes ", enough,
                               paired.groups < paired.cases ? " groups" : " cases",
                               " to name a winner; compare more folds"));
  if (!paired.unlike.empty())
    obstacles.push_back(concat("they were scored on other scans or references for ",
                               some_of(paired.unlike), "; `evaluate` both against the same ones"));
  return obstacles;
}

Json json_of_line(const PairedScores::Line& line) {
  return {{"first", line.first},
          {"second", line.second},
          {"difference", line.difference.value},
          {"difference_interval", {line.difference.low, line.difference.high}}};
}

std::string text_of_line(const PairedScores::Line& line, const std::string& label) {
  return concat(std::setw(9), show({line.first}, 4), std::setw(9), show({line.second}, 4),
                std::setw(32), show(line.difference, 4), "  ", label, '\n');
}

std::string compare(const Contender& first, const Contender& second, bool as_json) {
  PairedScores paired;
  try {
    paired = pair_scores(first.scores, second.scores);
  } catch (const Error& error) {
    fail(first.name, " and ", second.name, ": ", error.what());
  }
  std::vector<std::string> obstacles = obstacles_in(paired);
  // Thresholds do not enter the headline score of findings.
  if (traits_of(first.runs.front().results.settings.network.task).is_dense &&
      (caveats_of(first.scores).is_fitted || caveats_of(second.scores).is_fitted))
    obstacles.emplace_back("a score that was fitted to its cases shows no winner");
  if (std::max(caveats_of(first.scores).ignored_share, caveats_of(second.scores).ignored_share) >
      0.5)
    obstacles.emplace_back(
        "scribbles hide most mistakes, and show no winner; pack with a full_mask");
  std::vector<std::string> caveats = obstacles;
  for (const Contender* side : {&first, &second}) {
    if (const std::int64_t others = counted_cases(side->scores) - paired.cases; others > 0)
      note("leaving out ", counted(others, "case"), " that only ", side->name, " was scored on");
    for (const std::string& line : caveats_of(side->scores).lines())
      caveats.push_back(concat(side->name, ": ", line));
  }
  for (const std::string& line : caveats) note(line);
  const Metric metric = headline_metric(first.runs.front().results.settings.network.task);
  const std::string winner = obstacles.empty() ? winner_by(paired.overall.difference, metric) : "";

  Json json = json_of_line(paired.overall);
  json.update({{"metric", metric.key},
               {"better", winner.empty() ? Json() : Json(winner)},
               {"cases", paired.cases},
               {"groups", paired.groups},
               {"caveats", caveats},
               {"runs", {first.name, second.name}},
               {"labels", Json::object()},
               {"settings", Json::object()}});
  std::string text = concat("first:  ", first.name, "\nsecond: ", second.name, '\n');
  const auto theirs = second.settings();
  for (std::size_t i = 0; const auto& [name, value] : first.settings()) {
    if (i < theirs.size() && theirs[i].second != value) {
      json["settings"][name] = {value, theirs[i].second};
      text += concat("  ", name, ": ", value, " | ", theirs[i].second, '\n');
    }
    ++i;
  }
  text += "\n    first   second   second - first (95% interval)\n";
  for (const PairedScores::Line& line : paired.by_label) {
    json["labels"][line.label] = json_of_line(line);
    text += text_of_line(line, line.label);
  }
  if (as_json) return json_text(json);
  return concat(
      text, text_of_line(paired.overall, metric.title), '\n',
      winner.empty() ? "neither is shown to be better" : concat("the ", winner, " is better"),
      " on these ", counted(paired.cases, "case"),
      paired.groups < paired.cases ? " in " + counted(paired.groups, "group") : "",
      "; the interval allows for the choice of cases, and not for that of --seed\n");
}

Outcome run_compare(const Arguments& arguments, api::Session& session) {
  const bool as_json = arguments.flag("json");
  const Scrutiny scrutiny = scrutiny_from(arguments, false);
  return {session.cluster.from_root([&] {
    return compare(Contender(arguments.operands()[0], scrutiny),
                   Contender(arguments.operands()[1], scrutiny), as_json);
  })};
}

}  // namespace

Command compare_command() {
  return {"compare",
          "RUN RUN",
          "Say whether one run, or folder of folds, scores better than another, case by case",
          "voxtrain compare results/plain results/residual",
          {json_option, allow_option},
          run_compare};
}

}  // namespace voxtrain
