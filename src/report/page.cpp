#include "voxtrain/report/page.hpp"

#include "sections.hpp"
#include "voxtrain/infer/score_files.hpp"

namespace voxtrain {
namespace {

constexpr const char* head = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: white; max-width: 1040px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 24px; margin: 0; overflow-wrap: anywhere } h2 { font-size: 18px; margin: 26px 0 8px }
p { margin: 6px 0 } small, .note { color: #5b6675 } small { display: block; font-size: 12px; white-space: nowrap }
.lead { font-size: 19px } .row { display: flex; flex-wrap: wrap; gap: 8px 32px; align-items: flex-start; overflow-x: auto }
figure { margin: 0; max-width: 100% } figcaption { font-weight: 600 } svg { max-width: 100% }
svg text { font-size: 12px; fill: #5b6675 } svg path { stroke: #e1e5ea } polyline { fill: none; stroke-width: 1.8 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; border-bottom: 1px solid #e1e5ea; text-align: right; vertical-align: top }
th:first-child, td:first-child, .words th, .words td { text-align: left; overflow-wrap: anywhere; min-width: 6em }
i { display: inline-block; width: 11px; height: 11px; border-radius: 50%; margin-right: 6px }
.planes { display: flex; flex-wrap: wrap; gap: 6px; align-items: center; margin: 4px 0 12px } img { max-width: 100% }
.bar { display: flex; height: 18px; margin: 6px 0 } .legend span { margin-right: 18px }
</style>
)";

std::string lead_of(const Results& results) {
  const History& history = results.history;
  const StepRecord last = history.empty() ? StepRecord() : history.back();
  const double fraction = results.settings.length.fraction(std::ssize(history), last.seconds);
  std::string html;
  if (results.evaluation) {
    html = concat("<p class='lead'>", results.is_final ? "Validation: " : "So far: ",
                  headline_metric(results.settings.network.task()).title, " <b>",
                  show({headline(results.evaluation->scores)}, 4), "</b> on ",
                  counted(counted_cases(results.evaluation->scores), "held-out case"), "</p>");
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

std::string curves_of(const Results& results) {
  constexpr std::size_t most_points = 250;
  const History& history = results.history;
  const std::size_t run = divide_up(std::max<std::size_t>(history.size(), 1), most_points);
  Series loss{.has_markers = history.size() == 1};
  for (std::size_t first = 0; first < history.size(); first += run) {
    const std::size_t end = std::min(first + run, history.size());
    Mean mean;
    for (std::size_t i = first; i < end; ++i) mean.add(history[i].loss);
    loss.points.push_back({static_cast<double>(end), mean.value()});
  }
  std::string html = chart_figure(
      {run > 1 ? concat("Training loss, the mean of every ", run, " steps") : "Training loss",
       "step",
       {loss}});
  Series score{.colour = 2, .has_markers = true};
  for (std::size_t i = 0; i < results.curve.steps.size(); ++i)
    score.points.push_back({static_cast<double>(results.curve.steps[i]), results.curve.scores[i]});
  if (!score.points.empty()) {
    html += chart_figure(
        {concat("Validation ", headline_metric(results.settings.network.task()).title,
                ", best at step ",
                results.curve.steps[results.curve.best(results.settings.network.task())]),
         "step",
         {score}});
  }
  return "<h2>Curves</h2><div class='row'>" + html + "</div>";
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
  const std::vector<std::string>& warnings = results.store_warnings;
  if (warnings.empty()) return {};
  std::string html = "<h2>Warnings about the data</h2><ul>";
  for (std::size_t i = 0; i < std::min(warnings.size(), most); ++i)
    html += concat("<li>", escaped(warnings[i]), "</li>\n");
  if (warnings.size() > most)
    html += concat("<li>and ", warnings.size() - most,
                   " more, which <code>voxtrain inspect</code> lists</li>");
  return html + "</ul>\n";
}

std::string settings_of(const Results& results) {
  Rows rows{{"Setting", "Value"}};
  for (const auto& [name, value] : named_values(results.settings))
    rows.push_back({escaped(name), escaped(value)});
  if (!results.settings.reason.empty())
    rows.push_back({"why that network", escaped(results.settings.reason)});
  if (!results.settings.init_from.empty())
    rows.push_back({"--init-from", escaped(results.settings.init_from)});
  for (const auto& [name, value] : results.provenance)
    rows.push_back({escaped(name), escaped(value)});
  return "<h2>Settings</h2>" + html_table(rows, "words");
}

}  // namespace

std::string report_page(const std::string& run_name, const Results& results) {
  const std::optional<Evaluation>& evaluation = results.evaluation;
  return concat(
      head, "<title>", escaped(run_name), "</title><h1>", escaped(run_name), "</h1>\n",
      lead_of(results), curves_of(results),
      evaluation ? std::visit([&](const auto& scores) { return section_of(scores, *evaluation); },
                              evaluation->scores)
                 : "",
      warnings_of(results), time_of(results.history), settings_of(results), "</html>\n");
}

}  // namespace voxtrain
