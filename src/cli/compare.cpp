#include <iomanip>

#include "command.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/predict/evaluate.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/scores/breakdown.hpp"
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

/// Of a run against the first.
struct Comparison {
  Comparison(const Contender& first, const Contender& second) : name(second.name) {
    try {
      paired = pair_scores(first.scores, second.scores);
    } catch (const Error& error) {
      fail(first.name, " and ", second.name, ": ", error.what());
    }
    caveats = paired.obstacles;
    for (const Contender* side : {&first, &second}) {
      if (const std::int64_t others = counted_cases(side->scores) - paired.cases; others > 0)
        note("leaving out ", counted(others, "case"), " that only ", side->name, " was scored on");
      for (const std::string& line : side->scores.caveats.lines())
        caveats.push_back(concat(side->name, ": ", line));
    }
    settings = differing_settings(first.runs.front().results, second.runs.front().results);
    for (const Cohort& cohort : shown_cohorts(first.scores)) {
      if (share_a_case(cohort.scores, second.scores))
        cohorts.emplace_back(Cohort{cohort.column, cohort.value},
                             pair_scores(cohort.scores, second.scores));
    }
  }

  std::string name;
  PairedScores paired;
  std::vector<std::string> caveats;
  std::vector<std::array<std::string, 3>> settings;
  std::vector<std::pair<Cohort, PairedScores>> cohorts;
};

Json json_of_line(const PairedScores::Line& line) {
  return {{"first", line.first},
          {"second", line.second},
          {"difference", line.difference.value},
          {"difference_interval", {line.difference.low, line.difference.high}}};
}

Json json_of_pair(const PairedScores& paired) {
  Json json = json_of_line(paired.overall);
  json.update({{"metric", paired.metric.key},
               {"better", paired.winner.empty() ? Json() : Json(paired.winner)},
               {"cases", paired.cases},
               {"groups", paired.groups},
               {"labels", Json::object()}});
  for (const PairedScores::Line& line : paired.by_label)
    json["labels"][line.label] = json_of_line(line);
  return json;
}

Json json_of_comparison(const std::string& first, const Comparison& comparison) {
  Json json = json_of_pair(comparison.paired);
  json.update({{"caveats", comparison.caveats},
               {"runs", {first, comparison.name}},
               {"settings", Json::object()}});
  for (const auto& [name, ours, theirs] : comparison.settings)
    json["settings"][name] = {ours, theirs};
  for (const auto& [cohort, paired] : comparison.cohorts)
    json["by"][cohort.column][cohort.value] = json_of_pair(paired);
  return json;
}

std::string text_of_line(const PairedScores::Line& line, const std::string& label) {
  return concat(std::setw(9), show({line.first}, 4), std::setw(9), show({line.second}, 4),
                std::setw(32), show(line.difference, 4), "  ", label, '\n');
}

std::string cohort_lines(const Comparison& comparison, const char* indent) {
  std::string text;
  for (const auto& [cohort, paired] : comparison.cohorts)
    text += text_of_line(paired.overall,
                         concat(indent, cohort.title(), ", ", counted(paired.cases, "case")));
  return text;
}

std::string text_of_two(const std::string& first, const Comparison& comparison) {
  const PairedScores& paired = comparison.paired;
  std::string text = concat("first:  ", first, "\nsecond: ", comparison.name, '\n');
  for (const auto& [name, ours, theirs] : comparison.settings)
    text += concat("  ", name, ": ", ours, " | ", theirs, '\n');
  text += "\n    first   second   second - first (95% interval)\n";
  for (const PairedScores::Line& line : paired.by_label) text += text_of_line(line, line.label);
  return concat(text, cohort_lines(comparison, ""),
                text_of_line(paired.overall, paired.metric.title), '\n',
                paired.winner.empty() ? "neither is shown to be better"
                                      : concat("the ", paired.winner, " is better"),
                " on these ", counted(paired.cases, "case"),
                paired.groups < paired.cases ? " in " + counted(paired.groups, "group") : "",
                "; the interval allows for the choice of cases, and not for that of --seed\n");
}

std::string text_of_many(const std::string& first, const std::vector<Comparison>& comparisons) {
  std::string text = concat(comparisons.front().paired.metric.title, " against the first, ", first,
                            "\n\n    first      run      run - first (95% interval)\n");
  std::string settings;
  for (const Comparison& own : comparisons) {
    const std::string& winner = own.paired.winner;
    const char* verdict = winner.empty() ? "" : winner == "second" ? ": better" : ": worse";
    text += text_of_line(own.paired.overall,
                         concat(own.name, ", ", counted(own.paired.cases, "case"), verdict)) +
            cohort_lines(own, "  ");
    if (!own.settings.empty()) settings += concat(own.name, " differs in\n");
    for (const auto& [name, ours, theirs] : own.settings)
      settings += concat("  ", name, ": ", ours, " | ", theirs, '\n');
  }
  return concat(text, '\n', settings,
                "each interval allows for the choice of cases, and not for that of --seed, nor for "
                "picking the best of many\n");
}

Outcome run_compare(const Arguments& arguments, api::Session& session) {
  const bool as_json = arguments.flag("json");
  const Scrutiny scrutiny = scrutiny_from(arguments, false);
  const std::vector<std::string> columns =
      arguments.names("by").value_or(std::vector<std::string>());
  const Path manifest = manifest_from(arguments);
  return {session.cluster.from_root([&] {
    Contender first(arguments.operands()[0], scrutiny);
    choose_columns(first.scores, columns, manifest);
    std::vector<Comparison> comparisons;
    Json all;
    for (const std::string& name : std::span(arguments.operands()).subspan(1)) {
      const Comparison& own = comparisons.emplace_back(first, Contender(name, scrutiny));
      for (const std::string& line : own.caveats)
        note(arguments.operands().size() > 2 ? name + ": " : "", line);
      all.push_back(json_of_comparison(first.name, own));
    }
    if (comparisons.size() == 1)
      return as_json ? json_text(all.front()) : text_of_two(first.name, comparisons.front());
    return as_json ? json_text({{"runs", arguments.operands()}, {"comparisons", all}})
                   : text_of_many(first.name, comparisons);
  })};
}

}  // namespace

Command compare_command() {
  return {"compare",
          "RUN RUN...",
          "Say whether runs, or folders of folds, score better than the first, case by case",
          "voxtrain compare results/plain results/residual",
          {by_option, manifest_option, json_option, allow_option},
          run_compare};
}

}  // namespace voxtrain
