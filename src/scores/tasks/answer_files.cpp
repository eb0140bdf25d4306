// Scores of findings, numbers and restorations, as text and in HDF5, CSV and JSON.
#include <cmath>
#include <iomanip>

#include "voxtrain/base/table.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {
namespace {

using Summary = AnswerTable::Summary;

/// What a task's files call its labels and its two tables.
struct Names {
  const char* labels;
  const char* label_name;
  const char* predicted;
  const char* truth;
};

constexpr Names of_findings{"findings", "finding_name", "finding_probability", "reference"};
constexpr Names of_values{"values", "value_name", "value", "reference"};
constexpr Names of_restorations{"channels", "channel_name", "error", "error_if_blank"};

std::string text_from(const AnswerTable& table, const Summary& summary) {
  const auto width = [](const Metric& metric) {
    return std::setw(std::max(static_cast<int>(std::string_view(metric.key).size()), 8) + 2);
  };
  std::string text;
  for (const Metric& metric : summary.metrics) text += concat(width(metric), metric.key);
  text += "  cases\n";
  for (std::size_t label = 0; label < table.labels.size(); ++label) {
    for (std::size_t i = 0; i < summary.metrics.size(); ++i)
      text += concat(width(summary.metrics[i]), show({summary.by_label[i][label].value}, 4));
    text += concat(std::setw(7), table.known_rows(label).size(), "  ", table.labels[label], '\n');
  }
  return concat(text, summary.metrics[0].title, ' ', show(summary.overall[0], 4), ", ",
                summary.metrics[1].key, ' ', show(summary.overall[1], 4));
}

/// A block of columns, with one for each label.
struct Columns {
  std::function<std::string(std::size_t)> title;
  std::vector<float> cells;  ///< if there are none, it is left out
};

std::string csv_from(const AnswerTable& table, std::vector<Columns> blocks) {
  std::erase_if(blocks, [](const Columns& block) { return block.cells.empty(); });
  std::string csv = "case";
  for (const Columns& block : blocks) {
    for (std::size_t label = 0; label < table.labels.size(); ++label)
      csv += ',' + csv_text(block.title(label));
  }
  const bool has_trained = table.caveats.leaves_out && table.caveats.trained_count() > 0;
  if (has_trained) csv += ",trained_on";
  for (std::size_t row = 0; row < table.cases.size(); ++row) {
    csv += '\n' + csv_text(table.cases[row]);
    for (const Columns& block : blocks) {
      for (std::size_t label = 0; label < table.labels.size(); ++label)
        csv += ',' + csv_number(block.cells[table.cell(row, label)]);
    }
    csv += trained_cell(table.caveats, row, has_trained);
  }
  return csv + '\n';
}

Columns prefixed(const char* prefix, const AnswerTable& table, std::vector<float> cells) {
  return {[prefix, &table](std::size_t label) { return prefix + table.labels[label]; },
          std::move(cells)};
}

void list_summary(const AnswerTable& table, const Summary& summary, const AddMean& add) {
  for (std::size_t metric = 0; metric < summary.metrics.size(); ++metric) {
    add("all", "", summary.metrics[metric].key, summary.overall[metric]);
    for (std::size_t label = 0; label < table.labels.size(); ++label)
      add(concat(label), table.labels[label], summary.metrics[metric].key,
          summary.by_label[metric][label]);
  }
}

Json json_with(const AnswerTable& table, const Summary& summary, const Names& names) {
  Json json;
  for (std::size_t metric = 0; metric < summary.metrics.size(); ++metric)
    put_estimate(json, summary.metrics[metric].key, summary.overall[metric]);
  for (std::size_t label = 0; label < table.labels.size(); ++label) {
    Json& entry = json[names.labels][table.labels[label]];
    for (std::size_t metric = 0; metric < summary.metrics.size(); ++metric)
      put_estimate(entry, summary.metrics[metric].key, summary.by_label[metric][label]);
    entry["cases"] = table.known_rows(label).size();
  }
  JsonEntries cases;
  for (std::size_t row = 0; row < table.cases.size(); ++row) {
    const auto own = [&](const std::vector<float>& cells) {
      return std::vector(&cells[table.cell(row, 0)],
                         &cells[table.cell(row, 0)] + table.labels.size());
    };
    cases.emplace_back(table.cases[row],
                       Json{{"predicted", own(table.predicted)}, {names.truth, own(table.truth)}});
  }
  json["cases"] = object_of(cases);
  return json;
}

void write_table(h5::File& file, const std::string& group, const AnswerTable& table,
                 const Summary& summary, const Names& names) {
  const h5::Dims dims{table.cases.size(), table.labels.size()};
  file.write(concat(group, '/', names.label_name), table.labels,
             {.description = "The name of each label"});
  file.write(concat(group, '/', names.predicted), table.predicted,
             {.dims = dims, .description = "By case and label"});
  file.write(concat(group, '/', names.truth), table.truth,
             {.dims = dims, .description = "By case and label; NaN where there is none"});
  for (std::size_t i = 0; i < summary.metrics.size(); ++i) {
    const Metric& metric = summary.metrics[i];
    write_estimates(file, concat(group, "/label_", metric.key), summary.by_label[i],
                    concat(metric.title, " of each label"), "");
    write_estimates(file, concat(group, '/', metric.key), {&summary.overall[i], 1},
                    concat("The mean of label_", metric.key), "");
  }
}

template <class Kind>
std::optional<Kind> read_table(const h5::File& file, const std::string& group, const Names& names) {
  if (!file.has(concat(group, '/', names.label_name))) return std::nullopt;
  const AnswerTable table{
      file.read_texts(group + "/case"), file.read_texts(concat(group, '/', names.label_name)),
      file.read<float>(concat(group, '/', names.predicted)),
      file.read<float>(concat(group, '/', names.truth)), read_caveats(file, group)};
  const std::size_t cells = table.cases.size() * table.labels.size();
  if (table.predicted.size() != cells || table.truth.size() != cells)
    file.fail_as_damaged("its answers do not match its cases");
  return Kind{table};
}

}  // namespace

// ---- Findings

std::string table_of(const FindingScores& scores) { return text_from(scores, scores.summary()); }

std::string rows_of(const FindingScores& scores) {
  return csv_from(scores, {prefixed("p_", scores, scores.predicted),
                           prefixed("finding_", scores, {scores.found.begin(), scores.found.end()}),
                           prefixed("reference_", scores, scores.truth)});
}

void list_means(const FindingScores& scores, const AddMean& add) {
  list_summary(scores, scores.summary(), add);
}

Json json_from(const FindingScores& scores) {
  Json json = json_with(scores, scores.summary(), of_findings);
  for (std::size_t label = 0; label < scores.labels.size(); ++label)
    json[of_findings.labels][scores.labels[label]].update(
        {{"positives", scores.positives(label)}, {"threshold", scores.thresholds[label]}});
  return json;
}

void write_to(h5::File& file, const std::string& group, const FindingScores& scores) {
  write_table(file, group, scores, scores.summary(), of_findings);
  file.write(group + "/threshold", scores.thresholds,
             {.description = "The least probability that counts as found"});
  file.write(
      group + "/found", scores.found,
      {.dims = {scores.cases.size(), scores.labels.size()}, .description = "By case and label"});
}

std::optional<FindingScores> read_finding_scores(const h5::File& file, const std::string& group) {
  std::optional<FindingScores> scores = read_table<FindingScores>(file, group, of_findings);
  if (!scores) return std::nullopt;
  scores->found = file.read<std::uint8_t>(group + "/found");
  scores->thresholds = file.read<float>(group + "/threshold");
  if (scores->found.size() != scores->truth.size() ||
      scores->thresholds.size() != scores->labels.size())
    file.fail_as_damaged("its answers do not match its cases");
  return scores;
}

// ---- Numbers

std::string table_of(const ValueScores& scores) { return text_from(scores, scores.summary()); }

std::string rows_of(const ValueScores& scores) {
  return csv_from(scores,
                  {{[&](std::size_t label) { return scores.column_of(label); }, scores.predicted},
                   prefixed("reference_", scores, scores.truth)});
}

void list_means(const ValueScores& scores, const AddMean& add) {
  list_summary(scores, scores.summary(), add);
}
Json json_from(const ValueScores& scores) { return json_with(scores, scores.summary(), of_values); }

void write_to(h5::File& file, const std::string& group, const ValueScores& scores) {
  write_table(file, group, scores, scores.summary(), of_values);
}

std::optional<ValueScores> read_value_scores(const h5::File& file, const std::string& group) {
  return read_table<ValueScores>(file, group, of_values);
}

// ---- Restorations

std::string table_of(const RestorationScores& scores) {
  return text_from(scores, scores.summary());
}

std::string rows_of(const RestorationScores& scores) {
  return csv_from(scores, {prefixed("error_", scores, scores.predicted),
                           prefixed("if_blank_", scores, scores.truth)});
}

void list_means(const RestorationScores& scores, const AddMean& add) {
  list_summary(scores, scores.summary(), add);
}
Json json_from(const RestorationScores& scores) {
  return json_with(scores, scores.summary(), of_restorations);
}

void write_to(h5::File& file, const std::string& group, const RestorationScores& scores) {
  write_table(file, group, scores, scores.summary(), of_restorations);
}

std::optional<RestorationScores> read_restoration_scores(const h5::File& file,
                                                         const std::string& group) {
  return read_table<RestorationScores>(file, group, of_restorations);
}

}  // namespace voxtrain
