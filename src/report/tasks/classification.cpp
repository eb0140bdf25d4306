#include "../sections.hpp"

namespace voxtrain {

std::string section_of(const ClassScores& scores, const Evaluation& /*evaluation*/) {
  const ClassScores::Summary summary = scores.summary();
  const std::vector<std::int64_t> counts = scores.confusion();
  const std::size_t classes = scores.classes.size();
  Rows rows{{"Class"}};
  Rows confusion{{"True \\ predicted"}};
  Chart roc{"ROC", "false positive rate", {}, Chart::Kind::unit_square};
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

Review review_of(const ClassScores& scores) {
  Review review{{"Reference", "Predicted", "Probability of the reference"},
                "Probability of the reference",
                "gives another class a probability of 0.9 or more"};
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    const float* own = &scores.probabilities[row * scores.classes.size()];
    const int truth = scores.truth[row];
    const int answer = scores.predicted(row);
    review.lines.push_back(
        {own[truth],
         {escaped(scores.classes[truth]), escaped(scores.classes[answer]), fixed(own[truth], 3)},
         answer != truth && own[answer] >= 0.9F,
         answer != truth});
  }
  return review;
}

}  // namespace voxtrain
