#include "../sections.hpp"

namespace voxtrain {
namespace {

std::string pictures_section(const MaskScores& scores, const Evaluation& evaluation) {
  const std::vector<Snapshot>& pictures = evaluation.pictures;
  if (pictures.size() < 3) return {};
  const bool is_2d = pictures.front().extent[0] == 1;
  std::string html = concat(
      "<h2>Examples</h2><p class='note'>The prediction is tinted in its labels' colours, and the "
      "reference is outlined in yellow.",
      is_2d ? "" : " Slices count from the feet, from the back, and from the patient's left.",
      "</p>\n");
  const std::size_t channels = pictures.size() / 3;
  const auto case_at = [&](std::size_t place) { return pictures[place * channels].case_index; };
  for (const std::size_t place : {2, 1, 0}) {
    // With few cases, one may have several places.
    if (place < 2 && (case_at(place) == case_at(2) || (place == 1 && case_at(1) == case_at(0))))
      continue;
    html += concat(
        "<h3>",
        case_at(0) == case_at(2) ? "The only case" : std::array{"Best", "Median", "Worst"}[place],
        ": ", escaped(scores.cases[case_at(place)]), ", Dice ",
        show({scores.case_dice(case_at(place))}, 3), "</h3><div class='planes'>");
    for (const Snapshot& picture : std::span(pictures).subspan(place * channels, channels)) {
      const bool is_named =
          channels > 1 && std::cmp_less(picture.channel, evaluation.channel_names.size());
      if (picture.channel > 0 && !is_2d) html += "</div><div class='planes'>";
      for (int plane = 0; plane < (is_2d ? 1 : 3); ++plane)
        html += overlay_figure(picture, plane,
                               is_named ? evaluation.channel_names[picture.channel] : "");
    }
    html += "</div>\n";
  }
  return html;
}

}  // namespace

std::string section_of(const MaskScores& scores, const Evaluation& evaluation) {
  const MaskScores::Summary summary = scores.summary();
  Rows rows{{"Label"}};
  for (const Metric& metric : scores.own_metrics())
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
      show({scores.tolerance}, 1), ' ', scores.length_units(), '.');
  html += "</p>\n";
  if (const auto text = scores.never_predicted())
    html += concat("<p><b>Warning:</b> ", escaped(*text), ".</p>\n");
  return html + pictures_section(scores, evaluation);
}

Review review_of(const MaskScores& scores) {
  constexpr std::size_t most_label_columns = 8;
  const std::size_t columns = scores.labels.size() > 1 && scores.labels.size() <= most_label_columns
                                  ? scores.labels.size()
                                  : 0;
  Review review{
      {"Dice", "Expected"}, "Dice", "expects a Dice of 0.8 or more, and scores 0.25 less"};
  for (std::size_t column = 0; column < columns; ++column)
    review.titles.push_back(escaped(scores.labels[column].name));
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    const double dice = scores.case_dice(row);
    const double expected = row < scores.confidence.size() ? scores.confidence[row] : no_score;
    Review::Line& line = review.lines.emplace_back(Review::Line{
        dice, {show({dice}, 3), show({expected}, 3)}, expected >= 0.8 && dice <= expected - 0.25});
    for (std::size_t column = 0; column < columns; ++column)
      line.cells.push_back(show({scores.at(MaskScores::dice, row, column)}, 3));
  }
  return review;
}

}  // namespace voxtrain
