#include "voxtrain/scores/score_files.hpp"

#include "lesion_files.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/scores/answer_scores.hpp"
#include "voxtrain/scores/breakdown.hpp"
#include "voxtrain/scores/lesion_scores.hpp"

namespace voxtrain {
namespace {

void write_caveats(h5::File& file, const std::string& group, Caveats caveats, std::size_t cases) {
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
  if (!caveats.groups.empty())
    file.write(group + "/group", caveats.groups, {.description = "A number for each case's group"});
  write_columns(file, group + "/columns", caveats.columns);
  if (caveats.voxels.empty()) return;
  file.write(group + "/voxels_hash", caveats.voxels, {.description = "Of each case's scan, or 0"});
  file.write(group + "/reference_hash", caveats.references,
             {.description = "Of what it is scored against, or 0"});
}

Caveats read_caveats(const h5::File& file, const std::string& group) {
  if (!file.has(group + "/trained_on")) return {};
  return {file.read<std::uint8_t>(group + "/trained_on"),
          file.read<std::uint8_t>(group + "/leaves_out_trained").at(0) != 0,
          file.read<std::uint8_t>(group + "/may_be_trained_on").at(0) != 0,
          file.read<double>(group + "/ignored_share").at(0),
          read_if_there<std::int32_t>(file, group + "/group"),
          read_if_there<std::uint64_t>(file, group + "/voxels_hash"),
          read_if_there<std::uint64_t>(file, group + "/reference_hash")};
}

/// What a shape has besides its labels' names, its measures and its means.
void write_extras(h5::File& file, const std::string& group, const Scores& scores) {
  if (scores.are_of_masks()) {
    std::vector<std::int32_t> values;
    std::vector<std::string> keys;
    for (const Scores::Label& label : scores.labels) {
      values.push_back(label.value);
      keys.push_back(label.key);
    }
    file.write(group + "/label", values,
               {.description = "The value of each label in predicted masks"});
    file.write(group + "/label_values", keys,
               {.description = "The values that count as each label or region"});
    file.write(group + "/surface_tolerance", std::vector{scores.tolerance},
               {.description = "Of surface_dice", .units = scores.own("mm")});
    file.write(group + "/in_pixels", std::vector{static_cast<std::uint8_t>(scores.in_pixels)},
               {.description = "Whether distances and volumes are in pixels"});
  }
  if (scores.are(ScoreForm::Shape::classes)) {
    std::vector<std::int32_t> classes;
    for (std::size_t row = 0; row < scores.cases.size(); ++row)
      classes.push_back(static_cast<std::int32_t>(scores.class_by(Scores::truth, row)));
    std::vector<std::int64_t> confusion;
    for (const std::vector<std::int64_t>& line : confusion_of(scores)) append(confusion, line);
    file.write(group + "/reference", classes, {.description = "Each case's true class"});
    file.write(group + "/confusion", confusion,
               {.dims = {scores.labels.size(), scores.labels.size()},
                .description = "Cases by true and predicted class"});
  }
  if (!scores.undrawn.empty())
    file.write(group + "/not_drawn", scores.undrawn,
               {.dims = {scores.cases.size(), scores.labels.size()},
                .description = "1 where a case's reference was not drawn for a label"});
  if (!scores.confidence.empty())
    file.write(group + "/confidence", scores.confidence,
               {.description = "The mean Dice that the model expects of each case"});
  if (!scores.thresholds.empty())
    file.write(group + "/threshold", scores.thresholds,
               {.description = "The least probability that counts as found"});
}

void write_measures(h5::File& file, const std::string& group, const Scores& scores) {
  for (std::size_t i = 0; const Measure& kept : scores.form().measures) {
    const std::string name = concat(group, '/', kept.dataset);
    const std::vector<double>& cells = scores.cells[i];
    h5::DatasetOptions options{
        {scores.cases.size(), scores.labels.size()}, kept.description, scores.own(kept.units)};
    if (scores.are_of_masks()) {
      options.description += " by case and label, on the original grid; NaN where there is none";
      file.write(name, cells, options);
    } else if (i == Scores::found) {
      file.write(name, std::vector<std::uint8_t>(cells.begin(), cells.end()), options);
    } else {
      file.write(name, std::vector<float>(cells.begin(), cells.end()), options);
    }
    ++i;
  }
}

void write_score_table(h5::File& file, const std::string& group, const Scores& scores) {
  const ScoreForm& form = scores.form();
  std::vector<std::string> names;
  for (const Scores::Label& label : scores.labels) names.push_back(label.name);
  file.write(concat(group, '/', form.names_dataset), names,
             {.description = form.names_description});
  write_extras(file, group, scores);
  write_measures(file, group, scores);
  const Summary summary = summary_of(scores);
  for (const auto& [metric, by_label, overall] : summary.whole_metrics)
    write_estimates(file, concat(group, '/', metric.key), {&overall, 1}, metric.description,
                    scores.own(metric.units));
  for (const auto& [metric, by_label, overall] : summary.metrics) {
    write_estimates(file, concat(group, '/', form.label_prefix, metric.key), by_label,
                    concat(metric.title, form.label_description), scores.own(metric.units));
    write_estimates(file, concat(group, '/', form.overall_prefix, metric.key), {&overall, 1},
                    scores.are(ScoreForm::Shape::classes)
                        ? "That of the second of two classes, or the mean over more"
                        : concat("The mean of ", form.label_prefix, metric.key),
                    scores.own(metric.units));
  }
}

/// `scores` have their cases, and their labels' names.
void read_mask_table(const h5::File& file, const std::string& group, Scores& scores) {
  const auto values = file.read<std::int32_t>(group + "/label");
  // The first files of this format had only Dice.
  const bool has_all = file.has(group + "/label_values");
  const auto keys = has_all ? file.read_texts(group + "/label_values") : std::vector<std::string>();
  if (values.size() != scores.labels.size() || (has_all && keys.size() != values.size()))
    file.fail_as_damaged(group + "/label has the wrong size");
  for (std::size_t i = 0; i < scores.labels.size(); ++i) {
    scores.labels[i].key = has_all ? keys[i] : concat(values[i]);
    scores.labels[i].value = values[i];
  }
  if (has_all) scores.tolerance = file.read<double>(group + "/surface_tolerance").at(0);
  scores.in_pixels =
      file.has(group + "/in_pixels") && file.read<std::uint8_t>(group + "/in_pixels").at(0) != 0;
  scores.confidence = read_if_there<float>(file, group + "/confidence");
  const std::size_t count = scores.cases.size() * scores.labels.size();
  scores.undrawn = read_if_there<std::uint8_t>(file, group + "/not_drawn");
  if (!scores.undrawn.empty() && scores.undrawn.size() != count)
    file.fail_as_damaged(group + "/not_drawn has the wrong size");
  read_lesion_table(file, group + "/lesions", scores);
  scores.cells.clear();
  for (const Measure& kept : scores.form().measures) {
    const std::string name = concat(group, '/', kept.dataset);
    scores.cells.push_back(file.has(name) ? file.read<double>(name) : std::vector(count, no_score));
    if (scores.cells.back().size() != count) file.fail_as_damaged(name + " has the wrong size");
  }
}

/// Likewise.
void read_answer_table(const h5::File& file, const std::string& group, Scores& scores) {
  for (std::size_t i = 0; const Measure& kept : scores.form().measures)
    scores.cells[i++] = file.read<double>(concat(group, '/', kept.dataset));
  const bool are_classes = scores.are(ScoreForm::Shape::classes);
  bool is_sound = true;
  if (are_classes) {
    for (const std::size_t label : file.read<std::int32_t>(group + "/reference")) {
      is_sound = is_sound && label < scores.labels.size();
      add_true_class(scores, label);
    }
  }
  if (scores.are(ScoreForm::Shape::findings)) {
    scores.thresholds = file.read<float>(group + "/threshold");
    is_sound = scores.thresholds.size() == scores.labels.size();
  }
  for (const std::vector<double>& cells : scores.cells)
    is_sound = is_sound && cells.size() == scores.cases.size() * scores.labels.size();
  if (!is_sound)
    file.fail_as_damaged(
        concat("its ", are_classes ? "classes" : "answers", " do not match its cases"));
}

}  // namespace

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
              .description = "Its 95% bootstrap interval, over groups or else cases",
              .units = units});
}

void write_scores(h5::File& file, const std::string& group, const Scores& scores) {
  write_score_table(file, group, scores);
  write_caveats(file, group, scores.caveats, scores.cases.size());
  if (const std::optional<Scores> groups = by_group(scores))
    write_score_table(file, group + "/by_group", *groups);
  write_lesion_table(file, group + "/lesions", scores);
  for (int number = 0; const auto& [column, value, own] : shown_cohorts(scores)) {
    const std::string place = concat(group, "/by/", number++);
    file.write(place + "/column", std::vector{column, value},
               {.description = "A column's name, and the value that these cases have in it"});
    write_cases(file, place, own.cases);
    write_score_table(file, place, own);
  }
}

void write_cases(h5::File& file, const std::string& group, const std::vector<std::string>& cases) {
  file.write(group + "/case", cases, {.description = "The cases that are scored; see trained_on"});
}

std::optional<Scores> read_scores(const h5::File& file, const std::string& group) {
  for (const TaskTraits& known : task_traits) {
    const ScoreForm& form = part_of<ScoreForm>(known.task);
    if (!file.has(concat(group, '/', form.measures.front().dataset))) continue;
    Scores scores = answer_scores(known.task, file.read_texts(group + "/case"),
                                  file.read_texts(concat(group, '/', form.names_dataset)), {});
    scores.caveats = read_caveats(file, group);
    scores.caveats.columns = read_columns(file, group + "/columns", scores.cases.size());
    (scores.are_of_masks() ? read_mask_table : read_answer_table)(file, group, scores);
    return scores;
  }
  for (const TaskTraits& known : task_traits) {
    if (file.has(concat(group, '/', part_of<ScoreForm>(known.task).names_dataset)))
      file.fail_as_damaged(group + " names its labels, but lacks their scores");
  }
  return std::nullopt;
}

void write_score_files(const Path& folder, const Scores& scores, bool overwrite) {
  h5::File file = h5::File::in_memory({"voxtrain scores", 1});
  write_cases(file, "validation", scores.cases);
  write_scores(file, "validation", scores);
  std::map<std::string, Bytes> files{{"scores.h5", file.take_bytes()},
                                     {"scores.json", bytes_of(json_text(json_of(scores)))},
                                     {"scores.csv", bytes_of(csv_of(scores))},
                                     {"summary.csv", bytes_of(summary_csv_of(scores))}};
  if (!shown_columns(scores).empty()) files["by.csv"] = bytes_of(breakdown_csv_of(scores));
  if (!scores.lesion_labels.empty()) files["lesions.csv"] = bytes_of(lesion_csv_of(scores));
  for (const auto& [name, content] : files) check_replaceable(folder / name, overwrite);
  make_folder(folder);
  // Those of earlier scores would be taken for these scores' own.
  for (const auto& [name, titles] :
       {std::pair{"by.csv", breakdown_csv_titles}, {"lesions.csv", lesion_csv_titles}}) {
    if (overwrite && !files.contains(name) && std::filesystem::exists(folder / name) &&
        read_text(folder / name).starts_with(titles))
      std::filesystem::remove(folder / name);
  }
  for (const auto& [name, content] : files) write_atomically(folder / name, content);
}

}  // namespace voxtrain
