#include "voxtrain/base/text.hpp"
#include "voxtrain/scores/breakdown.hpp"
#include "voxtrain/scores/lesion_scores.hpp"
#include "voxtrain/scores/score_files.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {
namespace {

/// Where masks have a line for each label, `label` is that one.
struct CsvColumn {
  std::string title;
  std::function<std::string(std::size_t row, std::size_t label)> cell;
};

void add_mask_columns(std::vector<CsvColumn>& columns, const Scores& scores) {
  columns.push_back(
      {"label", [&](auto, auto label) { return csv_text(scores.labels[label].key); }});
  columns.push_back(
      {"name", [&](auto, auto label) { return csv_text(scores.labels[label].name); }});
  for (std::size_t i = 0; i < scores.cells.size(); ++i) {
    const Measure& kept = scores.form().measures[i];
    columns.push_back(
        {concat(kept.csv_title, *kept.units != '\0' ? "_" : "", lower_case(scores.own(kept.units))),
         [&, i](auto row, auto label) { return csv_number(scores.at(i, row, label)); }});
  }
}

void add_answer_columns(std::vector<CsvColumn>& columns, const Scores& scores) {
  const auto add_class = [&](const char* title, std::size_t by) {
    if (!scores.are(ScoreForm::Shape::classes) || scores.cells[by].empty()) return;
    columns.push_back({title, [&scores, by](std::size_t row, std::size_t) {
                         return csv_text(scores.labels[scores.class_by(by, row)].name);
                       }});
  };
  add_class("class", Scores::predicted);
  const std::span<const Measure> kept = scores.form().measures;
  for (const std::size_t i : {Scores::predicted, Scores::found, Scores::truth}) {
    if (i >= kept.size() || scores.cells[i].empty()) continue;
    for (std::size_t label = 0; label < scores.labels.size(); ++label) {
      const std::string title = kept[i].csv_title + scores.labels[label].name;
      columns.push_back(
          {title == "value_value" ? "value" : title,  // as a manifest has its only value
           [&, i, label](auto row, auto) { return csv_number(scores.at(i, row, label)); }});
    }
  }
  add_class("reference", Scores::truth);
}

std::string lines_of_means(const Scores& scores, const char* prefix,
                           const std::string& first_cells = "") {
  std::string csv;
  const auto add = [&](const Scores::Label& label, const Metric& metric, const Estimate& estimate) {
    csv += concat(first_cells, csv_text(label.key), ',', csv_text(label.name), ',', prefix,
                  metric.key, ',', csv_number(estimate.value), ',', csv_number(estimate.low), ',',
                  csv_number(estimate.high), '\n');
  };
  const Summary summary = summary_of(scores);
  for (const auto* lines : {&summary.whole_metrics, &summary.metrics}) {
    for (const auto& [metric, by_label, overall] : *lines) {
      add({"all"}, metric, overall);
      for (std::size_t i = 0; i < by_label.size(); ++i) add(scores.labels[i], metric, by_label[i]);
    }
  }
  for (const LesionLine& line : lesion_lines(scores)) {
    for (std::size_t i = 0; line.size.empty() && i < lesion_metrics.size(); ++i)
      add(scores.labels[line.label], lesion_metrics[i], line.scores[i]);
  }
  return csv;
}

}  // namespace

std::string csv_of(const Scores& scores) {
  std::vector<CsvColumn> columns;
  (scores.are_of_masks() ? add_mask_columns : add_answer_columns)(columns, scores);
  if (const Caveats& caveats = scores.caveats; caveats.leaves_out && caveats.trained_count() > 0)
    columns.push_back(
        {"trained_on", [&](auto row, auto) { return caveats.was_trained_on(row) ? "1" : "0"; }});
  const auto title_for = [&](const std::string& name) {
    return name == "case" || std::ranges::count(columns, name, &CsvColumn::title) > 0 ? "by_" + name
                                                                                      : name;
  };
  for (const std::string& name : shown_columns(scores))
    columns.push_back({title_for(name), [&cells = scores.caveats.columns.at(name)](auto row, auto) {
                         return csv_text(cells[row]);
                       }});
  std::string csv = "case";
  for (const CsvColumn& column : columns) csv += ',' + csv_text(column.title);
  const std::size_t lines_each = scores.are_of_masks() ? scores.labels.size() : 1;
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    for (std::size_t label = 0; label < lines_each; ++label) {
      csv += '\n' + csv_text(scores.cases[row]);
      for (const CsvColumn& column : columns) csv += ',' + column.cell(row, label);
    }
  }
  return csv + '\n';
}

std::string breakdown_csv_of(const Scores& scores) {
  std::string csv = breakdown_csv_titles;
  for (const auto& [column, value, own] : shown_cohorts(scores))
    csv += lines_of_means(
        own, "", concat(csv_text(column), ',', csv_text(value), ',', counted_cases(own), ','));
  return csv;
}

std::string summary_csv_of(const Scores& scores) {
  const std::optional<Scores> groups = by_group(scores);
  return concat("label,name,metric,value,low,high\n", lines_of_means(scores, ""),
                groups ? lines_of_means(*groups, "group_") : "");
}

}  // namespace voxtrain
