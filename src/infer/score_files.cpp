#include "voxtrain/infer/score_files.hpp"

#include "voxtrain/base/table.hpp"
#include "voxtrain/infer/scores_json.hpp"

namespace voxtrain {
namespace {

void write_estimates(h5::File& file, const std::string& name, std::span<const Estimate> estimates,
                     const std::string& description, const char* units) {
  std::vector<double> values;
  std::vector<double> intervals;
  for (const auto& [value, low, high] : estimates) {
    values.push_back(value);
    intervals.insert(intervals.end(), {low, high});
  }
  file.write(name, values, {.description = description, .units = units});
  file.write(name + "_interval", intervals,
             {.dims = {values.size(), 2},
              .description = "Its 95% bootstrap interval, over cases",
              .units = units});
}

void write(h5::File& file, const std::string& group, const MaskScores& scores) {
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
             {.description = "Of surface_dice", .units = "mm"});
  const MaskScores::Summary summary = scores.summary();
  for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric) {
    const auto& [key, title, units, decimals] = MaskScores::metrics[metric];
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

void write(h5::File& file, const std::string& group, const ClassScores& scores) {
  const std::size_t count = scores.classes.size();
  file.write(group + "/class_name", scores.classes, {.description = "The name of each class"});
  file.write(group + "/reference", scores.truth, {.description = "Each case's true class"});
  file.write(group + "/probability", scores.probabilities,
             {.dims = {scores.cases.size(), count}, .description = "By case and class"});
  file.write(group + "/confusion", scores.confusion(),
             {.dims = {count, count}, .description = "Cases by true and predicted class"});
  const ClassScores::Summary summary = scores.summary();
  write_estimates(file, group + "/accuracy", {&summary.accuracy, 1},
                  "The share of cases whose most likely class is true", "");
  for (std::size_t metric = 0; metric < ClassScores::metrics.size(); ++metric) {
    const Metric& named = ClassScores::metrics[metric];
    write_estimates(file, concat(group, "/class_", named.key), summary.by_class[metric],
                    concat(named.title, " of each class against the rest"), "");
    write_estimates(file, concat(group, '/', named.key), {&summary.overall[metric], 1},
                    "That of the second of two classes, or the mean over more", "");
  }
}

void write(h5::File& file, const std::string& group, Caveats caveats, std::size_t cases) {
  caveats.trained_on.resize(cases);
  const auto write_flag = [&](const char* name, bool value, const char* description) {
    file.write(concat(group, '/', name), std::vector{static_cast<std::uint8_t>(value)},
               {.description = description});
  };
  file.write(group + "/trained_on", caveats.trained_on,
             {.description = "1 for each case that the model is known to have been trained on"});
  write_flag("leaves_out_trained", caveats.leaves_out, "Whether the means are without those cases");
  write_flag("may_be_trained_on", caveats.may_be_trained_on,
             "Whether some of the model's training cases are unknown");
  file.write(group + "/ignored_share", std::vector{caveats.ignored_share},
             {.description = "The share of the references' voxels that have the ignore label"});
}

Caveats read_caveats(const h5::File& file, const std::string& group) {
  if (!file.has(group + "/trained_on")) return {};
  return {file.read<std::uint8_t>(group + "/trained_on"),
          file.read<std::uint8_t>(group + "/leaves_out_trained").at(0) != 0,
          file.read<std::uint8_t>(group + "/may_be_trained_on").at(0) != 0,
          file.read<double>(group + "/ignored_share").at(0)};
}

/// The column is there only where the means leave some rows out.
const char* trained_cell(const Caveats& caveats, std::size_t row, bool has_column) {
  if (!has_column) return "";
  return caveats.was_trained_on(row) ? ",1" : ",0";
}

MaskScores read_mask_scores(const h5::File& file, const std::string& group) {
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
  const std::size_t count = scores.cases.size() * values.size();
  for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric) {
    const std::string name = concat(group, '/', MaskScores::metrics[metric].key);
    scores.values[metric] = file.has(name) ? file.read<double>(name) : std::vector(count, no_score);
    if (scores.values[metric].size() != count) file.fail_as_damaged(name + " has the wrong size");
  }
  return scores;
}

ClassScores read_class_scores(const h5::File& file, const std::string& group) {
  ClassScores scores{file.read_texts(group + "/case"), file.read_texts(group + "/class_name"),
                     file.read<std::int32_t>(group + "/reference"),
                     file.read<float>(group + "/probability"), read_caveats(file, group)};
  if (scores.truth.size() != scores.cases.size() ||
      scores.probabilities.size() != scores.cases.size() * scores.classes.size() ||
      std::ranges::any_of(scores.truth,
                          [&](std::size_t label) { return label >= scores.classes.size(); }))
    file.fail_as_damaged("its classes do not match its cases");
  return scores;
}

std::string rows_of(const MaskScores& scores) {
  std::string csv = "case,label,name";
  for (const Metric& metric : MaskScores::metrics)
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

std::string rows_of(const ClassScores& scores) {
  std::string csv = "case,class";
  for (const std::string& name : scores.classes) csv += ',' + csv_text("p_" + name);
  if (!scores.truth.empty()) csv += ",reference";
  const bool has_trained = scores.caveats.leaves_out && scores.caveats.trained_count() > 0;
  if (has_trained) csv += ",trained_on";
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    csv += concat('\n', csv_text(scores.cases[row]), ',',
                  csv_text(scores.classes[scores.predicted(row)]));
    for (std::size_t label = 0; label < scores.classes.size(); ++label)
      csv += ',' + csv_number(scores.probabilities[row * scores.classes.size() + label]);
    if (!scores.truth.empty()) csv += ',' + csv_text(scores.classes[scores.truth[row]]);
    csv += trained_cell(scores.caveats, row, has_trained);
  }
  return csv + '\n';
}

}  // namespace

void write_scores(h5::File& file, const std::string& group, const Scores& scores) {
  std::visit([&](const auto& known) { write(file, group, known); }, scores);
  write(file, group, caveats_of(scores), cases_of(scores).size());
}

void write_cases(h5::File& file, const std::string& group, const std::vector<std::string>& cases) {
  file.write(group + "/case", cases, {.description = "The cases that are scored; see trained_on"});
}

std::optional<Scores> read_scores(const h5::File& file, const std::string& group) {
  if (file.has(group + "/dice")) return read_mask_scores(file, group);
  if (file.has(group + "/probability")) return read_class_scores(file, group);
  return std::nullopt;
}

std::string csv_of(const Scores& scores) {
  return std::visit([](const auto& known) { return rows_of(known); }, scores);
}

std::string summary_csv_of(const Scores& scores) {
  std::string csv = "label,name,metric,value,low,high\n";
  const auto add = [&](const std::string& label, const std::string& name, const char* metric,
                       const Estimate& estimate) {
    csv +=
        concat(csv_text(label), ',', csv_text(name), ',', metric, ',', csv_number(estimate.value),
               ',', csv_number(estimate.low), ',', csv_number(estimate.high), '\n');
  };
  if (const auto* masks = std::get_if<MaskScores>(&scores)) {
    const MaskScores::Summary summary = masks->summary();
    for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric) {
      add("all", "", MaskScores::metrics[metric].key, summary.overall[metric]);
      for (std::size_t i = 0; i < masks->labels.size(); ++i)
        add(masks->labels[i].key, masks->labels[i].name, MaskScores::metrics[metric].key,
            summary.by_label[metric][i]);
    }
    return csv;
  }
  const auto& classes = std::get<ClassScores>(scores);
  const ClassScores::Summary summary = classes.summary();
  add("all", "", "accuracy", summary.accuracy);
  for (std::size_t metric = 0; metric < ClassScores::metrics.size(); ++metric) {
    add("all", "", ClassScores::metrics[metric].key, summary.overall[metric]);
    for (std::size_t i = 0; i < classes.classes.size(); ++i)
      add(concat(i), classes.classes[i], ClassScores::metrics[metric].key,
          summary.by_class[metric][i]);
  }
  return csv;
}

void write_score_files(const Path& folder, const Scores& scores, bool overwrite) {
  h5::File file = h5::File::in_memory({"voxtrain scores", 1});
  write_cases(file, "validation", cases_of(scores));
  write_scores(file, "validation", scores);
  const std::map<std::string, Bytes> files{{"scores.h5", file.take_image()},
                                           {"scores.json", bytes_of(json_text(json_of(scores)))},
                                           {"scores.csv", bytes_of(csv_of(scores))},
                                           {"summary.csv", bytes_of(summary_csv_of(scores))}};
  for (const auto& [name, content] : files) check_replaceable(folder / name, overwrite);
  make_folder(folder);
  for (const auto& [name, content] : files) write_atomically(folder / name, content);
}

}  // namespace voxtrain
