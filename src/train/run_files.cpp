#include "voxtrain/train/run_files.hpp"

#include <cstddef>

#include "voxtrain/infer/scores_json.hpp"

namespace voxtrain {
namespace {

constexpr h5::Format checkpoint_format{"voxtrain checkpoint", 1};
constexpr h5::Format results_format{"voxtrain results", 1};

void write_scores(h5::File& file, const Scores& scores) {
  std::vector<std::int32_t> values;
  std::vector<std::string> names;
  std::vector<double> means;
  for (const LabelScore& score : scores.labels) {
    values.push_back(score.label.value);
    names.push_back(score.label.name);
    means.push_back(score.dice);
  }
  file.write("validation/label", values, {.description = "The value of each label in the masks"});
  file.write("validation/label_name", names, {.description = "The name of each label"});
  file.write("validation/dice", scores.dice,
             {.dims = {scores.cases.size(), scores.labels.size()},
              .description =
                  "By case and label, on the original grid; NaN where neither mask has the label"});
  file.write("validation/label_dice", means, {.description = "The mean over cases"});
  file.write("validation/mean_dice", std::vector{scores.mean_dice},
             {.description = "The mean of label_dice"});
}

}  // namespace

template <>
h5::Id h5::type_of<Overlap>() {
  return compound(sizeof(Overlap),
                  {{"case", offsetof(Overlap, case_index), type_of<std::int64_t>},
                   {"label", offsetof(Overlap, label), type_of<std::int64_t>},
                   {"both", offsetof(Overlap, both), type_of<std::int64_t>},
                   {"predicted", offsetof(Overlap, predicted), type_of<std::int64_t>},
                   {"reference", offsetof(Overlap, reference), type_of<std::int64_t>}});
}

Bytes checkpoint_image(const Checkpoint& checkpoint) {
  h5::File file = h5::File::in_memory(checkpoint_format);
  file.set_text("settings", to_json_text(checkpoint.settings));
  file.set_integer("updates", checkpoint.learnt.updates);
  write_history(file, checkpoint.history);
  write_weights(file, "parameters", checkpoint.learnt.parameters);
  write_weights(file, "velocity", checkpoint.learnt.velocity);
  write_weights(file, "squares", checkpoint.learnt.squares);
  file.write("validation/done", checkpoint.validation.done);
  file.write("validation/overlaps", checkpoint.validation.overlaps);
  return file.take_image();
}

Checkpoint read_checkpoint(const Path& path) {
  const h5::File file = h5::File::open(path, checkpoint_format, "restore it from a copy");
  const auto group = [&](const char* name) {
    return file.has(name) ? read_weights(file, name) : Weights();
  };
  return {
      .settings = parse_settings(file.text("settings"), path.string()),
      .history = read_history(file),
      .learnt = {group("parameters"), group("velocity"), group("squares"), file.integer("updates")},
      .validation = {file.read<std::int64_t>("validation/done"),
                     file.read<Overlap>("validation/overlaps")}};
}

Bytes results_image(const Settings& settings, const Provenance& provenance, const History& history,
                    const std::vector<std::string>& validation_cases, const Scores* scores) {
  h5::File file = h5::File::in_memory(results_format);
  file.set_text("settings", to_json_text(settings));
  for (const auto& [name, text] : provenance) file.set_text(name, text);
  write_history(file, history);
  file.write("validation/case", validation_cases,
             {.description = "The cases that the run does not train on"});
  if (scores != nullptr) write_scores(file, *scores);
  return file.take_image();
}

Results read_results(const Path& path) {
  const h5::File file = h5::File::open(
      path, results_format, "run `voxtrain train` again to rewrite it from the checkpoint");
  Results results{parse_settings(file.text("settings"), path.string()), read_history(file),
                  file.read_texts("validation/case")};
  if (file.has("validation/mean_dice"))
    results.mean_dice = file.read<double>("validation/mean_dice").at(0);
  return results;
}

std::string summary_text(const History& history, const Scores* scores) {
  Json summary =
      scores != nullptr
          ? json_of(*scores)
          : Json{{"mean_dice", nullptr}, {"labels", Json::object()}, {"cases", Json::object()}};
  summary.update({{"steps", history.size()},
                  {"samples", history.back().samples},
                  {"seconds", history.back().seconds}});
  return json_text(summary);
}

}  // namespace voxtrain
