#include <algorithm>

#include "../sections.hpp"

namespace voxtrain {
namespace {

Rows rows_with(const char* first_title, const AnswerTable& table,
               const AnswerTable::Summary& summary) {
  Rows rows{{first_title}};
  for (const Metric& metric : summary.metrics) rows[0].emplace_back(metric.title);
  rows[0].emplace_back("Cases");
  for (std::size_t label = 0; label < table.labels.size(); ++label) {
    auto& row = rows.emplace_back(1, legend_entry(label, table.labels[label]));
    for (const auto& estimates : summary.by_label) row.push_back(cell_of(estimates[label], 4));
    row.push_back(concat(table.known_rows(label).size()));
  }
  return rows;
}

std::string scores_section(const std::string& figures, const char* note) {
  return concat("<h2>Scores</h2><div class='row'>", figures,
                "</div><p class='note'>With 95% bootstrap intervals. ", note, "</p>\n");
}

std::string scatter_of(const ValueScores& scores, std::size_t label) {
  constexpr std::size_t most_points = 2000;
  const std::vector<std::size_t> rows = scores.known_rows(label);
  Series cases{.colour = label, .has_markers = true, .has_line = false};
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (std::size_t i = 0; i < rows.size(); i += divide_up(rows.size(), most_points)) {
    const std::size_t cell = scores.cell(rows[i], label);
    const auto [truth, predicted] = cases.points.emplace_back(
        std::array<double, 2>{scores.truth[cell], scores.predicted[cell]});
    least = std::min({least, truth, predicted});
    most = std::max({most, truth, predicted});
  }
  const Series diagonal{{{least, least}, {most, most}}, label};
  return chart_figure({.title = "Predicted " + scores.labels[label],
                       .across = "reference",
                       .series = {diagonal, cases},
                       .is_scatter = true});
}

}  // namespace

std::string section_of(const FindingScores& scores, const Evaluation& /*evaluation*/) {
  Rows rows = rows_with("Finding", scores, scores.summary());
  rows[0].insert(rows[0].end(), {"Positive", "Threshold"});
  Chart roc{"ROC", "false positive rate", {}, true};
  for (std::size_t label = 0; label < scores.labels.size(); ++label) {
    rows[label + 1].insert(rows[label + 1].end(),
                           {concat(scores.positives(label)), show({scores.thresholds[label]}, 3)});
    Series& series = roc.series.emplace_back(Series{.colour = label});
    for (const auto& [across, up] : scores.roc(label)) series.points.push_back({across, up});
  }
  return scores_section(html_table(rows) + chart_figure(roc),
                        "The thresholds were chosen on these cases, which flatters sensitivity and "
                        "specificity a little.");
}

std::string section_of(const ValueScores& scores, const Evaluation& /*evaluation*/) {
  std::string figures = html_table(rows_with("Value", scores, scores.summary()));
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    figures += scatter_of(scores, label);
  return scores_section(
      figures, "Errors are in each value's own units. A perfect prediction lies on the line.");
}

std::string section_of(const RestorationScores& scores, const Evaluation& /*evaluation*/) {
  return scores_section(
      html_table(rows_with("Channel", scores, scores.summary())),
      "Mean absolute errors of the hidden voxels in each case's middle patch, after normalising.");
}

}  // namespace voxtrain
