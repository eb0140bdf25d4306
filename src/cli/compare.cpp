#include <iomanip>

#include "command.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/scores/comparison.hpp"

namespace voxtrain {
namespace {

struct Contender {
  Contender(const std::string& text, const Scrutiny& scrutiny)
      : name(text), runs(read_folds(runs_named(text, scrutiny))), scores(pooled_scores(runs)) {}

  std::string name;
  std::vector<FinishedRun> runs;
  Scores scores;
};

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
  std::vector<std::string> caveats = paired.obstacles;
  for (const Contender* side : {&first, &second}) {
    if (const std::int64_t others = counted_cases(side->scores) - paired.cases; others > 0)
      note("leaving out ", counted(others, "case"), " that only ", side->name, " was scored on");
    for (const std::string& line : side->scores.caveats.lines())
      caveats.push_back(concat(side->name, ": ", line));
  }
  for (const std::string& line : caveats) note(line);
  const std::string& winner = paired.winner;

  Json json = json_of_line(paired.overall);
  json.update({{"metric", paired.metric.key},
               {"better", winner.empty() ? Json() : Json(winner)},
               {"cases", paired.cases},
               {"groups", paired.groups},
               {"caveats", caveats},
               {"runs", {first.name, second.name}},
               {"labels", Json::object()},
               {"settings", Json::object()}});
  std::string text = concat("first:  ", first.name, "\nsecond: ", second.name, '\n');
  for (const auto& [name, ours, theirs] :
       differing_settings(first.runs.front().results, second.runs.front().results)) {
    json["settings"][name] = {ours, theirs};
    text += concat("  ", name, ": ", ours, " | ", theirs, '\n');
  }
  text += "\n    first   second   second - first (95% interval)\n";
  for (const PairedScores::Line& line : paired.by_label) {
    json["labels"][line.label] = json_of_line(line);
    text += text_of_line(line, line.label);
  }
  if (as_json) return json_text(json);
  return concat(
      text, text_of_line(paired.overall, paired.metric.title), '\n',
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
