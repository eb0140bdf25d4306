#include "voxtrain/report/page.hpp"

#include "sections.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain {
namespace {

constexpr const char* head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: white; max-width: 1040px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 24px; margin: 0; overflow-wrap: anywhere } h2 { font-size: 18px; margin: 26px 0 8px } h3 { font-size: 15px; margin: 12px 0 0; overflow-wrap: anywhere }
p { margin: 6px 0 } small, .note { color: #5b6675 } small { display: block; font-size: 12px; white-space: nowrap }
.lead { font-size: 19px } .row { display: flex; flex-wrap: wrap; gap: 8px 32px; align-items: flex-start; overflow-x: auto }
figure { margin: 0; max-width: 100% } figcaption { font-weight: 600 } svg { max-width: 100% }
svg text { font-size: 12px; fill: #5b6675 } svg path { stroke: #e1e5ea } polyline { fill: none; stroke-width: 1.8 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; border-bottom: 1px solid #e1e5ea; text-align: right; vertical-align: top }
th:first-child, td:first-child, .words th, .words td { text-align: left; overflow-wrap: anywhere; min-width: 6em }
i { display: inline-block; width: 11px; height: 11px; border-radius: 50%; margin-right: 6px }
.planes { display: flex; flex-wrap: wrap; gap: 6px; align-items: flex-end; margin: 4px 0 } img { max-width: 100%; display: block }
.plane { position: relative; padding: 16px; background: black; width: fit-content } .plane b { position: absolute; color: white; font: 11px/16px sans-serif; width: 16px; text-align: center }
.side0, .side2 { left: calc(50% - 8px) } .side1, .side3 { top: calc(50% - 8px) } .side0 { top: 0 } .side1 { right: 0 } .side2 { bottom: 0 } .side3 { left: 0 }
.findings { flex: 1 1 280px; overflow-wrap: anywhere } .findings small, .planes small { white-space: normal } li, .note { overflow-wrap: anywhere }
.scrolls { max-height: 380px; overflow: auto; border: 1px solid #e1e5ea } .cases { width: 100% } .cases th { position: sticky; top: 0; background: #f3f5f8 } .cases :is(th, td):last-child { text-align: left }
summary { cursor: pointer; color: #5b6675; margin: 8px 0 }
.bar { display: flex; height: 18px; margin: 6px 0 } .legend span { margin-right: 18px }
</style>
)";

std::string lead_of(const Results& results, std::size_t folds) {
  const History& history = results.history;
  const StepRecord last = history.empty() ? StepRecord() : history.back();
  const double fraction = results.settings.length.fraction(std::ssize(history), last.seconds);
  std::string html;
  if (results.evaluation) {
    html = concat("<p class='lead'>", results.is_final ? "Validation: " : "So far: ",
                  headline_metric(results.settings.network.task).title, " <b>",
                  show({headline(results.evaluation->scores)}, 4), "</b> on ",
                  counted(counted_cases(results.evaluation->scores), "held-out case"),
                  folds > 0 ? concat(", pooled over ", folds, " folds") : "", "</p>");
    if (const std::string line = describe_groups(results.evaluation->scores); !line.empty())
      html += concat("<p>By group: ", escaped(line), ". Intervals resample groups whole.</p>");
    for (const std::string& line : caveats_of(results.evaluation->scores).lines())
      html += concat("<p><b>Note:</b> ", escaped(line), ".</p>");
  }
  return concat(html, "<p class='note'>", escaped(show(results.settings.network)), "; ",
                counted(std::ssize(history), "step"), " in ", show_seconds(last.seconds),
                fraction < 1 ? concat(", ", fixed(100 * fraction, 0), "% of the schedule") : "",
                "</p>\n");
}

/// Why the curve may end elsewhere than the headline.
std::string about_the_curve(const Results& results, bool is_pooled) {
  if (!results.evaluation || results.curve.scores.empty()) return {};
  const Evaluation& evaluation = *results.evaluation;
  std::string text;
  if (is_pooled) {
    text = "Each curve is over a sample of its own fold's cases. ";
  } else if (const double raw = std::isnan(evaluation.raw_score) ? ranking(evaluation.scores)
                                                                 : evaluation.raw_score;
             std::abs(results.curve.scores.back() - raw) > 5e-5) {
    text =
        concat("The curve is over a sample of the cases, and ends at ",
               fixed(results.curve.scores.back(), 4), "; all of them give ", fixed(raw, 4), ". ");
  }
  if (!evaluation.keep_largest.empty())
    text += concat("The curve counts all components",
                   is_pooled ? "" : ", which gives " + fixed(evaluation.raw_score, 4),
                   ". The headline and the scores below are without the specks of label ",
                   join(evaluation.keep_largest, ", "), ".");
  return text.empty() ? "" : concat("<p class='note'>", text, "</p>\n");
}

std::string curves_of(const Results& all, std::span<const FinishedRun> folds) {
  constexpr std::size_t most_points = 250;
  const std::size_t run = divide_up(std::max<std::size_t>(all.history.size(), 1), most_points);
  const Task& task = all.settings.network.task;
  Chart losses{
      run > 1 ? concat("Training loss, the mean of every ", run, " steps") : "Training loss",
      "step"};
  Chart scores{concat("Validation ", headline_metric(task).title), "step"};
  const auto add = [&](const Results& results, std::size_t colour) {
    const History& history = results.history;
    Series& loss =
        losses.series.emplace_back(Series{.colour = colour, .has_markers = history.size() == 1});
    for (std::size_t first = 0; first < history.size(); first += run) {
      const std::size_t end = std::min(first + run, history.size());
      Mean mean;
      for (std::size_t i = first; i < end; ++i) mean.add(history[i].loss);
      loss.points.push_back({static_cast<double>(end), mean.value()});
    }
    Series& score = scores.series.emplace_back(Series{.colour = colour, .has_markers = true});
    for (std::size_t i = 0; i < results.curve.steps.size(); ++i)
      score.points.push_back(
          {static_cast<double>(results.curve.steps[i]), results.curve.scores[i]});
  };

  std::string legend;
  for (std::size_t i = 0; i < folds.size(); ++i) {
    add(folds[i].results, i);
    legend += concat("<span>",
                     legend_entry(i, concat(RunFolder{folds[i].folder}.name(), ": ",
                                            show({headline(folds[i].scores)}, 4))),
                     "</span> ");
  }
  if (folds.empty()) add(all, 0);
  if (folds.empty() && !all.curve.steps.empty())
    scores.title += concat(", best at step ", all.curve.steps[all.curve.best(task)]);
  return concat("<h2>Curves</h2><div class='row'>", chart_figure(losses),
                all.curve.steps.empty() ? "" : chart_figure(scores), "</div>",
                legend.empty() ? "" : "<p class='legend'>" + legend + "</p>",
                about_the_curve(all, !folds.empty()));
}

std::string time_of(const History& history) {
  PhaseSeconds total;
  for (const StepRecord& step : history) total += step.phases;
  if (total.total() <= 0) return {};
  const std::array<std::pair<const char*, double>, 3> phases{
      {{"compute", total.compute},
       {"waiting for data", total.data},
       {"waiting for all-reduce", total.all_reduce}}};
  std::string bar;
  std::string legend;
  for (std::size_t i = 0; i < phases.size(); ++i) {
    const std::string share = fixed(100 * phases[i].second / total.total(), 1) + '%';
    bar += concat("<div style='width:", share, ";background:", css_colour(i), "'></div>");
    legend += concat("<span>", legend_entry(i, concat(phases[i].first, ' ', share)), "</span> ");
  }
  return concat("<h2>Where the time went</h2><div class='bar'>", bar, "</div><p class='legend'>",
                legend,
                fixed(static_cast<double>(history.back().samples) / history.back().seconds, 2),
                " samples/s</p>\n");
}

std::string warnings_of(const Results& results) {
  constexpr std::size_t most = 50;
  const std::vector<std::string> warnings = lines_of(results.store_doubts);
  if (warnings.empty()) return {};
  std::string html = "<h2>Warnings about the data</h2><ul>";
  for (std::size_t i = 0; i < std::min(warnings.size(), most); ++i)
    html += concat("<li>", escaped(warnings[i]), "</li>\n");
  if (warnings.size() > most)
    html += concat("<li>and ", warnings.size() - most,
                   " more, which <code>voxtrain inspect</code> lists</li>");
  return html + "</ul>\n";
}

std::string settings_of(const Results& results, bool is_pooled) {
  Rows rows{{"Setting", "Value"}};
  for (const auto& [name, value] : named_values(results.settings)) {
    if (value != "not set")
      rows.push_back({escaped(name), is_pooled && name == "--fold" ? "each" : escaped(value)});
  }
  if (!results.settings.reason.empty())
    rows.push_back({"why that network", escaped(results.settings.reason)});
  if (!results.settings.init_from.empty())
    rows.push_back({"--init-from", escaped(results.settings.init_from)});
  std::vector<std::string> versions;
  for (const auto& [name, value] : results.provenance) {
    if (name.ends_with("_version")) {
      versions.push_back(concat(name.substr(0, name.rfind('_')), ' ', value));
    } else {
      rows.push_back({escaped(name), escaped(value)});
    }
  }
  return concat("<details><summary>Settings and versions</summary>", html_table(rows, "words"),
                "<p class='note'>", escaped(join(versions, "; ")), "</p></details>\n");
}

std::string sections_of(const Results& results) {
  if (!results.evaluation) return {};
  const Evaluation& evaluation = *results.evaluation;
  return std::visit(
      [&](const auto& scores) {
        return section_of(scores, evaluation) +
               review_section(review_of(scores), evaluation.scores, results.store_doubts);
      },
      evaluation.scores);
}

}  // namespace

std::string report_page(const std::string& run_name, const Results& results,
                        std::span<const FinishedRun> folds) {
  return concat(head, "<title>", escaped(run_name), "</title><h1>", escaped(run_name), "</h1>\n",
                lead_of(results, folds.size()), curves_of(results, folds), sections_of(results),
                warnings_of(results), time_of(results.history),
                settings_of(results, !folds.empty()), "</html>\n");
}

}  // namespace voxtrain
