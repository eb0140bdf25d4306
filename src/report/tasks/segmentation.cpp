#include "../sections.hpp"

namespace voxtrain {

std::string section_of(const MaskScores& scores, const Evaluation& evaluation) {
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
  if (!evaluation.keep_largest.empty()) {
    html += concat(
        " Only the largest component of label ", join(evaluation.keep_largest, ", "),
        " is kept, since that helped on these cases; with all, as in the curve, the mean Dice is ",
        fixed(evaluation.raw_score, 4), '.');
  }
  html += "</p>\n";
  if (const auto text = scores.never_predicted())
    html += concat("<p><b>Warning:</b> ", escaped(*text), ".</p>\n");
  if (evaluation.pictures.empty()) return html;
  const bool are_flat = evaluation.pictures.front().sizes[1][0] == 1;
  html += concat("<h2>Cases</h2><p class='note'>", are_flat ? "" : "Axial, coronal and sagittal. ",
                 "The prediction is tinted, and "
                 "the reference outlined.</p>\n");
  for (std::size_t i = 0; i < evaluation.pictures.size(); ++i) {
    const Picture& picture = evaluation.pictures[i];
    html += concat("<figure><figcaption>", std::array{"Best", "Median", "Worst"}[i % 3], ": ",
                   escaped(scores.cases[picture.case_index]), ", Dice ",
                   show({scores.case_dice(picture.case_index)}, 3),
                   "</figcaption><div class='planes'>", overlay_image(picture, 0),
                   are_flat ? "" : overlay_image(picture, 1) + overlay_image(picture, 2),
                   "</div></figure>\n");
  }
  return html;
}

}  // namespace voxtrain
