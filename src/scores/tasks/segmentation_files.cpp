// Scores of masks in HDF5, CSV and JSON.
#include "voxtrain/base/table.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {

void write_to(h5::File& file, const std::string& group, const MaskScores& scores) {
  std::vector<std::int32_t> values;
  std::vector<std::string> names;
  std::vector<std::string> keys;
  for (const auto& [key, name, value] : scores.labels) {
    keys.push_back(key);
    names.push_back(name);
    values.push_back(value);
  }
  file.write(group + "/label", values,
             {.description = "The value of each label in predicted masks"});
  file.write(group + "/label_name", names, {.description = "The name of each label"});
  file.write(group + "/label_values", keys,
             {.description = "The values that count as each label or region"});
  file.write(group + "/surface_tolerance", std::vector{scores.tolerance},
             {.description = "Of surface_dice", .units = scores.length_units()});
  file.write(group + "/in_pixels", std::vector{static_cast<std::uint8_t>(scores.in_pixels)},
             {.description = "Whether distances and volumes are in pixels"});
  if (!scores.confidence.empty())
    file.write(group + "/confidence", scores.confidence,
               {.description = "The mean Dice that the model expects of each case"});
  const MaskScores::Summary summary = scores.summary();
  for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric) {
    const auto [key, title, units, decimals, is_error] = scores.own_metrics()[metric];
    file.write(concat(group, '/', key), scores.values[metric],
               {.dims = {scores.cases.size(), scores.labels.size()},
                .description = concat(
                    title, " by case and label, on the original grid; NaN where there is none"),
                .units = units});
    write_estimates(file, concat(group, "/label_", key), summary.by_label[metric],
                    concat(title, ": the mean over cases"), units);
    write_estimates(file, concat(group, "/mean_", key), {&summary.overall[metric], 1},
                    concat("The mean of label_", key), units);
  }
}

std::optional<MaskScores> read_mask_scores(const h5::File& file, const std::string& group) {
  if (!file.has(group + "/dice")) return std::nullopt;
  MaskScores scores{.cases = file.read_texts(group + "/case"),
                    .caveats = read_caveats(file, group)};
  const auto values = file.read<std::int32_t>(group + "/label");
  const auto names = file.read_texts(group + "/label_name");
  // The first files of this format had only Dice.
  const bool has_all = file.has(group + "/label_values");
  const auto keys = has_all ? file.read_texts(group + "/label_values") : std::vector<std::string>();
  for (std::size_t i = 0; i < values.size(); ++i)
    scores.labels.push_back({has_all ? keys.at(i) : concat(values[i]), names.at(i), values[i]});
  if (has_all) scores.tolerance = file.read<double>(group + "/surface_tolerance").at(0);
  scores.in_pixels =
      file.has(group + "/in_pixels") && file.read<std::uint8_t>(group + "/in_pixels").at(0) != 0;
  if (file.has(group + "/confidence")) scores.confidence = file.read<float>(group + "/confidence");
  const std::size_t count = scores.cases.size() * values.size();
  for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric) {
    const std::string name = concat(group, '/', MaskScores::metrics[metric].key);
    scores.values[metric] = file.has(name) ? file.read<double>(name) : std::vector(count, no_score);
    if (scores.values[metric].size() != count) file.fail_as_damaged(name + " has the wrong size");
  }
  return scores;
}

std::string rows_of(const MaskScores& scores) {
  std::string csv = "case,label,name";
  for (const Metric& metric : scores.own_metrics())
    csv += concat(',', metric.key, *metric.units != '\0' ? "_" : "", lower_case(metric.units));
  const bool has_trained = scores.caveats.leaves_out && scores.caveats.trained_count() > 0;
  if (has_trained) csv += ",trained_on";
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    for (std::size_t column = 0; column < scores.labels.size(); ++column) {
      csv += concat('\n', csv_text(scores.cases[row]), ',', csv_text(scores.labels[column].key),
                    ',', csv_text(scores.labels[column].name));
      for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric)
        csv += ',' + csv_number(scores.at(metric, row, column));
      csv += trained_cell(scores.caveats, row, has_trained);
    }
  }
  return csv + '\n';
}

void list_means(const MaskScores& scores, const AddMean& add) {
  const MaskScores::Summary summary = scores.summary();
  for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric) {
    add("all", "", MaskScores::metrics[metric].key, summary.overall[metric]);
    for (std::size_t i = 0; i < scores.labels.size(); ++i)
      add(scores.labels[i].key, scores.labels[i].name, MaskScores::metrics[metric].key,
          summary.by_label[metric][i]);
  }
}

Json json_from(const MaskScores& scores) {
  constexpr auto& metrics = MaskScores::metrics;
  const MaskScores::Summary summary = scores.summary();
  Json json;
  for (std::size_t metric = 0; metric <= MaskScores::surface_dice; ++metric)
    put_estimate(json, std::string("mean_") + metrics[metric].key, summary.overall[metric]);
  json["surface_tolerance"] = scores.tolerance;
  json["units"] = scores.length_units();
  json["labels"] = Json::object();
  for (std::size_t column = 0; column < scores.labels.size(); ++column) {
    Json& entry = json["labels"][scores.labels[column].key];
    if (!scores.labels[column].name.empty()) entry["name"] = scores.labels[column].name;
    for (std::size_t metric = 0; metric < metrics.size(); ++metric)
      put_estimate(entry, metrics[metric].key, summary.by_label[metric][column]);
    const auto [cases, absent, false_positives, missed] = scores.counts(column);
    entry.update({{"cases", cases},
                  {"absent", absent},
                  {"false_positives", false_positives},
                  {"missed", missed}});
  }
  JsonEntries cases;
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    JsonEntries labels;
    for (std::size_t column = 0; column < scores.labels.size(); ++column) {
      Json& entry = labels.emplace_back(scores.labels[column].key, Json()).second;
      for (std::size_t metric = 0; metric < metrics.size(); ++metric)
        entry[metrics[metric].key] = scores.at(metric, row, column);
    }
    cases.emplace_back(scores.cases[row], object_of(labels));
  }
  json["cases"] = object_of(cases);
  return json;
}

}  // namespace voxtrain
