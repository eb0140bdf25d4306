#include "charts.hpp"
#include "colours.hpp"
#include "sections.hpp"
#include "voxtrain/base/text.hpp"
#include "voxtrain/scores/mask_scores.hpp"

namespace voxtrain {
namespace {

PageData label_data(const Scores& scores, const Summary& summary, std::size_t label) {
  PageData data{{"name", scores.labels[label].name}, {"colour", css_colour(label)}};
  for (const Summary::Line& line : summary.metrics) {
    const auto [value, low, high] = line.by_label[label];
    data["means"].push_back({{"value", show({value}, line.metric.decimals)},
                             {"has_interval", !std::isnan(low)},
                             {"low", fixed(low, line.metric.decimals)},
                             {"high", fixed(high, line.metric.decimals)}});
  }
  for (const Tally& tally : scores.form().tallies) data[tally.key] = count_of(tally, scores, label);
  if (!scores.thresholds.empty()) data["threshold"] = show({scores.thresholds[label]}, 3);
  return data;
}

Chart roc_chart(const Scores& scores) {
  Chart roc{"ROC", "false positive rate", {}, Chart::Kind::unit_square};
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    roc.series.push_back({roc_of(scores, label), label});
  return roc;
}

Chart scatter_chart(const Scores& scores, std::size_t label) {
  constexpr std::size_t most_points = 2000;
  const RowList rows = scores.known_rows(label);
  Series cases{.colour = label, .has_markers = true, .has_line = false};
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (std::size_t i = 0; i < rows.size(); i += divide_up(rows.size(), most_points)) {
    const double truth = scores.at(Scores::truth, rows[i], label);
    const double predicted = scores.at(Scores::predicted, rows[i], label);
    cases.points.push_back({truth, predicted});
    least = std::min({least, truth, predicted});
    most = std::max({most, truth, predicted});
  }
  const Series diagonal{{{least, least}, {most, most}}, label};
  return {.title = "Predicted " + scores.labels[label].name,
          .across = "reference",
          .series = {diagonal, cases},
          .kind = Chart::Kind::scatter};
}

}  // namespace

PageData score_section_of(const Scores& scores) {
  const Summary summary = summary_of(scores);
  PageData data{{"tolerance", show({scores.tolerance}, 1)}, {"length_units", scores.own("mm")}};
  data["labels"] = data["whole_metrics"] = data["charts"] = PageData::array();
  for (const Formula& metric : scores.form().metrics)
    data["metrics"].push_back({{"title", metric.title}, {"units", scores.own(metric.units)}});
  for (const Summary::Line& line : summary.whole_metrics)
    data["whole_metrics"].push_back(
        {{"title", line.metric.title}, {"score", show(line.overall, line.metric.decimals)}});
  for (std::size_t label = 0; label < scores.labels.size(); ++label) {
    data["labels"].push_back(label_data(scores, summary, label));
    if (scores.form().labels_have_own_units)
      data["charts"].push_back(data_of(scatter_chart(scores, label)));
  }
  using enum ScoreForm::Shape;
  if (scores.are(classes) || scores.are(findings))
    data["charts"].push_back(data_of(roc_chart(scores)));
  if (scores.are(classes)) data["confusion"] = confusion_of(scores);
  if (const auto warning = scores.are(masks) ? never_predicted(scores) : std::nullopt)
    data["warning"] = *warning;
  return data;
}

}  // namespace voxtrain
