#include "charts.hpp"
#include "colours.hpp"
#include "sections.hpp"
#include "voxtrain/base/text.hpp"
#include "voxtrain/scores/breakdown.hpp"
#include "voxtrain/scores/lesion_scores.hpp"
#include "voxtrain/scores/mask_scores.hpp"

namespace voxtrain {
namespace {

PageData estimate_data(const Estimate& estimate, const Metric& metric) {
  return {{"value", show({estimate.value}, metric.decimals)},
          {"has_interval", !std::isnan(estimate.low)},
          {"low", fixed(estimate.low, metric.decimals)},
          {"high", fixed(estimate.high, metric.decimals)}};
}

PageData label_data(const Scores& scores, const Summary& summary, std::size_t label) {
  PageData data{{"name", scores.labels[label].name}, {"colour", css_colour(label)}};
  for (const Summary::Line& line : summary.metrics)
    data["means"].push_back(estimate_data(line.by_label[label], line.metric));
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
  PageData data{{"tolerance", show({scores.tolerance}, 1)},
                {"length_units", scores.own("mm")},
                {"has_undrawn", !scores.undrawn.empty()}};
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

PageData lesion_section_of(const Scores& scores) {
  PageData data;
  for (const Metric& metric : lesion_metrics) data["titles"].push_back(metric.title);
  for (const LesionLine& line : lesion_lines(scores)) {
    PageData own{{"name", scores.labels[line.label].name},
                 {"colour", css_colour(line.label)},
                 {"size", line.size},
                 {"lesions", line.lesions},
                 {"found", line.found},
                 {"false_lesions", line.false_lesions}};
    for (std::size_t i = 0; i < lesion_metrics.size(); ++i)
      own["means"].push_back(estimate_data(line.scores[i], lesion_metrics[i]));
    data["lines"].push_back(own);
  }
  Chart froc{"FROC: sensitivity", "false lesions a case", {}, Chart::Kind::froc};
  for (const std::size_t label : scores.lesion_labels) {
    constexpr std::size_t most_markers = 30;
    Series& curve = froc.series.emplace_back(Series{froc_of(scores, label), label});
    curve.has_markers = curve.points.size() <= most_markers;
  }
  data["charts"].push_back(data_of(froc));
  return data;
}

PageData column_sections_of(const Scores& scores) {
  constexpr std::size_t most_label_columns = 8;
  const std::size_t labels = scores.labels.size();
  const std::size_t shown_labels = labels > 1 && labels <= most_label_columns ? labels : 0;
  std::vector<std::string> titles{headline_metric(scores.task).title};
  for (std::size_t label = 0; label < shown_labels; ++label)
    titles.push_back(scores.labels[label].name);
  PageData sections = PageData::array();
  for (const auto& [name, cells] : scores.caveats.columns) {
    // Cases that were added over time may have given a column any number of values.
    if (name != source_column && std::set(cells.begin(), cells.end()).size() > most_cohorts)
      continue;
    const std::vector<Cohort> cohorts = cohorts_by(scores, name);
    if (cohorts.size() < 2) continue;
    PageData section{{"name", name}, {"titles", titles}, {"is_shown", name == source_column}};
    for (const Cohort& cohort : cohorts) {
      const auto [metric, by_label, overall] = headline_of(cohort.scores);
      PageData line{{"value", cohort.value.empty() ? "(empty)" : cohort.value},
                    {"cases", counted_cases(cohort.scores)}};
      line["means"].push_back(estimate_data(overall, metric));
      for (std::size_t label = 0; label < shown_labels; ++label)
        line["means"].push_back(estimate_data(by_label[label], metric));
      section["lines"].push_back(line);
    }
    sections.insert(name == source_column ? sections.begin() : sections.end(), section);
  }
  return sections;
}

}  // namespace voxtrain
