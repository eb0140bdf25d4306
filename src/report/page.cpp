#include "voxtrain/report/page.hpp"

#include "html.hpp"
#include "voxtrain/infer/score_files.hpp"

namespace voxtrain {
namespace {

using Rows = std::vector<std::vector<std::string>>;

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

std::string cell_of(const Estimate& estimate, int decimals) {
  return show({estimate.value}, decimals) +
         (std::isnan(estimate.low) ? ""
                                   : concat("<small>", fixed(estimate.low, decimals), "–",
                                            fixed(estimate.high, decimals), "</small>"));
}

std::string lead_of(const Results& results) {
  const History& history = results.history;
  const StepRecord last = history.empty() ? StepRecord() : history.back();
  const double fraction = results.settings.length.fraction(std::ssize(history), last.seconds);
  std::string html;
  if (results.findings) {
    html = concat("<p class='lead'>", results.is_final ? "Validation: " : "So far: ",
                  headline_name(results.settings.network.classifies()), " <b>",
                  show({headline(results.findings->scores)}, 4), "</b> on ",
                  counted(counted_cases(results.findings->scores), "held-out case"), "</p>");
    for (const std::string& line : caveats_of(results.findings->scores).lines())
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
    html +=
        chart_figure({concat("Validation ", headline_name(results.settings.network.classifies()),
                             ", best at step ", results.curve.steps[results.curve.best()]),
                      "step",
                      {score}});
  }
  return "<h2>Curves</h2><div class='row'>" + html + "</div>";
}

std::string section_of(const MaskScores& scores, const Findings& findings) {
  const MaskScores::Summary summary = scores.summary();
  Rows rows{{"Label"}};
  for (const Metric& metric : MaskScores::metrics)
    rows[0].push_back(concat(metric.title, "<small>", metric.units, "</small>"));
  rows[0].insert(rows[0].end(), {"Cases", "Missed", "False positive"});
  for (std::size_t column = 0; column < scores.labels.size(); ++column) {
    const MaskScores::Label& label = scores.labels[column];
    auto& row = rows.emplace_back(1, legend_entry(column, label.name));
    for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric)
      row.push_back(
          cell_of(summary.by_label[metric][column], MaskScores::metrics[metric].decimals));
    const MaskScores::Counts counts = scores.counts(column);
    row.insert(row.end(),
               {concat(counts.cases), concat(counts.missed), concat(counts.false_positives)});
  }
  std::string html = concat(
      "<h2>Scores</h2><div class='row'>", html_table(rows),
      "</div><p class='note'>Means over cases, with 95% bootstrap intervals. Surface Dice allows ",
      show({scores.tolerance}, 1), " mm.");
  if (!findings.keep_largest.empty()) {
    html += concat(
        " Only the largest component of label ", join(findings.keep_largest, ", "),
        " is kept, since that helped on these cases; with all, as in the curve, the mean Dice is ",
        fixed(findings.raw_score, 4), '.');
  }
  html += "</p>\n";
  if (findings.pictures.empty()) return html;
  html +=
      "<h2>Cases</h2><p class='note'>Axial, coronal and sagittal. The prediction is tinted, and "
      "the reference outlined.</p>\n";
  for (std::size_t i = 0; i < findings.pictures.size(); ++i) {
    const Picture& picture = findings.pictures[i];
    html += concat("<figure><figcaption>", std::array{"Best", "Median", "Worst"}[i % 3], ": ",
                   escaped(scores.cases[picture.case_index]), ", Dice ",
                   show({scores.case_dice(picture.case_index)}, 3),
                   "</figcaption><div class='planes'>", overlay_image(picture, 0),
                   overlay_image(picture, 1), overlay_image(picture, 2), "</div></figure>\n");
  }
  return html;
}

std::string section_of(const ClassScores& scores, const Findings& /*findings*/) {
  const ClassScores::Summary summary = scores.summary();
  const std::vector<std::int64_t> counts = scores.confusion();
  const std::size_t classes = scores.classes.size();
  Rows rows{{"Class"}};
  Rows confusion{{"True \\ predicted"}};
  Chart roc{"ROC", "false positive rate", {}, true};
  for (const Metric& metric : ClassScores::metrics) rows[0].emplace_back(metric.title);
  for (std::size_t label = 0; label < classes; ++label) {
    auto& row = rows.emplace_back(1, legend_entry(label, scores.classes[label]));
    for (const auto& estimates : summary.by_class) row.push_back(cell_of(estimates[label], 4));
    confusion[0].push_back(escaped(scores.classes[label]));
    confusion.emplace_back(1, escaped(scores.classes[label]));
    for (std::size_t answer = 0; answer < classes; ++answer)
      confusion.back().push_back(answer == label
                                     ? concat("<b>", counts[label * classes + answer], "</b>")
                                     : concat(counts[label * classes + answer]));
    Series& series = roc.series.emplace_back(Series{.colour = label});
    for (const auto& [across, up] : scores.roc(static_cast<int>(label)))
      series.points.push_back({across, up});
  }
  return concat("<h2>Scores</h2><p>Accuracy ", show(summary.accuracy, 4), "</p><div class='row'>",
                html_table(rows), chart_figure(roc),
                "<figure><figcaption>Confusion matrix</figcaption>", html_table(confusion),
                "</figure></div><p class='note'>Each class against the rest, with 95% bootstrap "
                "intervals.</p>\n");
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
  if (!results.settings.init_from.empty())
    rows.push_back({"--init-from", escaped(results.settings.init_from)});
  for (const auto& [name, value] : results.provenance)
    rows.push_back({escaped(name), escaped(value)});
  return "<h2>Settings</h2>" + html_table(rows, "words");
}

}  // namespace

std::string report_page(const std::string& run_name, const Results& results) {
  const std::optional<Findings>& findings = results.findings;
  return concat(head, "<title>", escaped(run_name), "</title><h1>", escaped(run_name), "</h1>\n",
                lead_of(results), curves_of(results),
                findings
                    ? std::visit([&](const auto& scores) { return section_of(scores, *findings); },
                                 findings->scores)
                    : "",
                warnings_of(results), time_of(results.history), settings_of(results), "</html>\n");
}

}  // namespace voxtrain
