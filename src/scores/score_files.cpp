#include "voxtrain/scores/score_files.hpp"

#include "voxtrain/base/table.hpp"
#include "voxtrain/predict/predict_task.hpp"
#include "voxtrain/scores/score_parts.hpp"
#include "voxtrain/scores/scores_json.hpp"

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
  if (caveats.voxels.empty()) return;
  file.write(group + "/voxels_hash", caveats.voxels, {.description = "Of each case's scan, or 0"});
  file.write(group + "/reference_hash", caveats.references,
             {.description = "Of what it is scored against, or 0"});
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

Caveats read_caveats(const h5::File& file, const std::string& group) {
  if (!file.has(group + "/trained_on")) return {};
  const auto hashes = [&](const char* name) {
    return file.has(group + name) ? file.read<std::uint64_t>(group + name)
                                  : std::vector<std::uint64_t>();
  };
  return {file.read<std::uint8_t>(group + "/trained_on"),
          file.read<std::uint8_t>(group + "/leaves_out_trained").at(0) != 0,
          file.read<std::uint8_t>(group + "/may_be_trained_on").at(0) != 0,
          file.read<double>(group + "/ignored_share").at(0),
          file.has(group + "/group") ? file.read<std::int32_t>(group + "/group")
                                     : std::vector<std::int32_t>(),
          hashes("/voxels_hash"),
          hashes("/reference_hash")};
}

const char* trained_cell(const Caveats& caveats, std::size_t row, bool has_column) {
  if (!has_column) return "";
  return caveats.was_trained_on(row) ? ",1" : ",0";
}

void write_scores(h5::File& file, const std::string& group, const Scores& scores) {
  std::visit([&](const auto& known) { write_to(file, group, known); }, scores);
  write_caveats(file, group, caveats_of(scores), cases_of(scores).size());
  if (const std::optional<Scores> groups = by_group(scores))
    std::visit([&](const auto& known) { write_to(file, group + "/by_group", known); }, *groups);
}

void write_cases(h5::File& file, const std::string& group, const std::vector<std::string>& cases) {
  file.write(group + "/case", cases, {.description = "The cases that are scored; see trained_on"});
}

std::optional<Scores> read_scores(const h5::File& file, const std::string& group) {
  std::optional<Scores> scores;
  for (const TaskTraits& known : task_traits) {
    if (!scores) scores = part_of<PredictTask>(known.task).read_scores(file, group);
  }
  return scores;
}

std::string csv_of(const Scores& scores) {
  return std::visit([](const auto& known) { return rows_of(known); }, scores);
}

std::string summary_csv_of(const Scores& scores) {
  std::string csv = "label,name,metric,value,low,high\n";
  const char* prefix = "";
  const AddMean add = [&](const std::string& label, const std::string& name, const char* metric,
                          const Estimate& estimate) {
    csv += concat(csv_text(label), ',', csv_text(name), ',', prefix, metric, ',',
                  csv_number(estimate.value), ',', csv_number(estimate.low), ',',
                  csv_number(estimate.high), '\n');
  };
  std::visit([&](const auto& known) { list_means(known, add); }, scores);
  prefix = "group_";
  if (const std::optional<Scores> groups = by_group(scores))
    std::visit([&](const auto& known) { list_means(known, add); }, *groups);
  return csv;
}

void write_score_files(const Path& folder, const Scores& scores, bool overwrite) {
  h5::File file = h5::File::in_memory({"voxtrain scores", 1});
  write_cases(file, "validation", cases_of(scores));
  write_scores(file, "validation", scores);
  const std::map<std::string, Bytes> files{{"scores.h5", file.take_bytes()},
                                           {"scores.json", bytes_of(json_text(json_of(scores)))},
                                           {"scores.csv", bytes_of(csv_of(scores))},
                                           {"summary.csv", bytes_of(summary_csv_of(scores))}};
  for (const auto& [name, content] : files) check_replaceable(folder / name, overwrite);
  make_folder(folder);
  for (const auto& [name, content] : files) write_atomically(folder / name, content);
}

}  // namespace voxtrain
