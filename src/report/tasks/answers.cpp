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
                       .kind = Chart::Kind::scatter});
}

}  // namespace

std::string section_of(const FindingScores& scores, const Evaluation& /*evaluation*/) {
  Rows rows = rows_with("Finding", scores, scores.summary());
  rows[0].insert(rows[0].end(), {"Positive", "Threshold"});
  Chart roc{"ROC", "false positive rate", {}, Chart::Kind::unit_square};
  for (std::size_t label = 0; label < scores.labels.size(); ++label) {
    rows[label + 1].insert(rows[label + 1].end(),
                           {concat(scores.positives(label)), show({scores.thresholds[label]}, 3)});
    Series& series = roc.series.emplace_back(Series{.colour = label});
    for (const auto& [across, up] : scores.roc(label)) series.points.push_back({across, up});
  }
  return scores_section(
      html_table(rows) + chart_figure(roc),
      "Sensitivity and specificity are at the thresholds that the model predicts with.");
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

Review review_of(const FindingScores& scores) {
  Review review{{"Missed", "Found in error", "Least probability of a reference"},
                "Least probability of a reference",
                "gets a finding wrong, and gives its reference a probability of 0.05 or less"};
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    Review::Line line{no_score};
    std::array<std::vector<std::string>, 2> wrong;  // by whether it was found
    for (std::size_t label = 0; label < scores.labels.size(); ++label) {
      const std::size_t cell = scores.cell(row, label);
      if (std::isnan(scores.truth[cell])) continue;
      const double right =
          scores.truth[cell] > 0 ? scores.predicted[cell] : 1 - scores.predicted[cell];
      line.score = std::fmin(line.score, right);
      if ((scores.truth[cell] > 0) == (scores.found[cell] > 0)) continue;
      wrong[scores.found[cell] > 0 ? 1 : 0].push_back(scores.labels[label]);
      line.is_wrong = true;
      line.is_suspect = line.is_suspect || right <= 0.05;
    }
    line.cells = {escaped(some_of(wrong[0], 4)), escaped(some_of(wrong[1], 4)),
                  show({line.score}, 3)};
    review.lines.push_back(line);
  }
  return review;
}

Review review_of(const ValueScores& scores) {
  constexpr std::size_t most_label_columns = 6;
  const std::size_t columns = std::min(scores.labels.size(), most_label_columns);
  Review review{{"Largest error<small>in mean absolute errors</small>"},
                "Largest error, in mean absolute errors",
                "is off by over five times its mean absolute error",
                true};
  for (std::size_t label = 0; label < columns; ++label)
    review.titles.push_back(escaped(scores.labels[label]) + "<small>predicted / reference</small>");
  const std::vector<Estimate> usual = scores.summary().by_label.front();
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    Review::Line line{no_score, {""}};
    for (std::size_t label = 0; label < scores.labels.size(); ++label) {
      const float predicted = scores.predicted[scores.cell(row, label)];
      const float truth = scores.truth[scores.cell(row, label)];
      line.score = std::fmax(line.score, std::abs(predicted - truth) / usual[label].value);
      if (label < columns)
        line.cells.push_back(concat(predicted, " / ", std::isnan(truth) ? "none" : concat(truth)));
    }
    line.cells.front() = show({line.score}, 1);
    line.is_suspect = line.score > 5;
    review.lines.push_back(line);
  }
  return review;
}

Review review_of(const RestorationScores& scores) {
  Review review{{"Error"}, "Restoration error", "", true};
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    Mean error;
    for (std::size_t label = 0; label < scores.labels.size(); ++label)
      error.add(scores.predicted[scores.cell(row, label)]);
    review.lines.push_back({error.value(), {show({error.value()}, 3)}});
  }
  return review;
}

}  // namespace voxtrain
