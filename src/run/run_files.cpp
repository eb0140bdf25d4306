#include "voxtrain/run/run_files.hpp"

#include "snapshot_files.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/scores/score_files.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

// A field that an older file lacks keeps its default.
template <>
h5::Id h5::type_of<Overlap>() {
  return compound(sizeof(Overlap),
                  {{"case", offsetof(Overlap, case_index), type_of<std::int64_t>},
                   {"label", offsetof(Overlap, label), type_of<std::int64_t>},
                   {"both", offsetof(Overlap, both), type_of<std::int64_t>},
                   {"predicted", offsetof(Overlap, predicted), type_of<std::int64_t>},
                   {"reference", offsetof(Overlap, reference), type_of<std::int64_t>},
                   {"voxel_millilitres", offsetof(Overlap, voxel_millilitres), type_of<double>},
                   {"hd95", offsetof(Overlap, hd95), type_of<double>},
                   {"surface_dice", offsetof(Overlap, surface_dice), type_of<double>}});
}

namespace {

constexpr h5::Format checkpoint_format{"voxtrain checkpoint", 8};
constexpr h5::Format results_format{"voxtrain results", 1};
constexpr const char* checkpoint_remedy = "restore it from a copy";
constexpr const char* results_remedy =
    "run `voxtrain train` again to rewrite it from the checkpoint";

void write_curve(h5::File& file, const Curve& curve) {
  file.write("validation/curve/step", curve.steps,
             {.description = "After which each validation ran"});
  file.write(
      "validation/curve/score", curve.scores,
      {.description = "The task's headline score, on a fixed sample of the validation cases"});
}

Curve read_curve(const h5::File& file) {
  Curve curve{read_if_there<std::int64_t>(file, "validation/curve/step"),
              read_if_there<double>(file, "validation/curve/score")};
  if (curve.steps.size() != curve.scores.size())
    file.fail_as_damaged("its validation curve is ragged");
  return curve;
}

Checkpoint checkpoint_in(const h5::File& file, const Path& path) {
  const auto group = [&](const char* name) {
    return file.has(name) ? read_weights(file, name) : Weights();
  };
  return {
      .settings = parse_settings(file.text("settings"), path.string()),
      .history = read_history(file),
      .learnt = {group("parameters"), group("velocity"), group("squares"), file.integer("updates")},
      .validation = {file.read<std::int64_t>("validation/done"),
                     file.read<Overlap>("validation/overlaps"),
                     read_if_there<Overlap>(file, "validation/cleaned"),
                     read_if_there<float>(file, "validation/probabilities"),
                     read_lesions(file, "validation/lesions")},
      .curve = read_curve(file),
      .lineage = Lineage::read_from(file),
      .course = file.has("course") ? parse_course(file.read_texts("course").at(0), path.string())
                                   : Course()};
}

void write_evaluation(h5::File& file, const std::string& group, const Evaluation& evaluation) {
  write_scores(file, group, evaluation.scores);
  if (evaluation.raw_dice.empty() && evaluation.snapshots.empty()) return;
  file.write(group + "/keep_largest", evaluation.despeckled_labels,
             {.description = "The labels whose specks are dropped"});
  file.write(group + "/raw_mean_dice", std::vector{evaluation.raw_score},
             {.description = "The mean Dice with all components"});
  if (!evaluation.raw_dice.empty())
    file.write(group + "/raw_dice", evaluation.raw_dice,
               {.description = "By case and label, with all components"});
  if (!evaluation.snapshots.empty()) write_snapshots(file, group + "/pictures", evaluation);
}

std::optional<Evaluation> read_evaluation(const h5::File& file, const std::string& group) {
  std::optional<Scores> scores = read_scores(file, group);
  if (!scores) return std::nullopt;
  Evaluation evaluation{std::move(*scores)};
  if (!file.has(group + "/keep_largest")) return evaluation;
  evaluation.despeckled_labels = file.read<int>(group + "/keep_largest");
  evaluation.raw_score = file.read<double>(group + "/raw_mean_dice").at(0);
  evaluation.raw_dice = read_if_there<double>(file, group + "/raw_dice");
  if (file.has(group + "/pictures")) read_snapshots(file, group + "/pictures", evaluation);
  return evaluation;
}

Results results_in(const h5::File& file, const Path& path) {
  Results results{.settings = parse_settings(file.text("settings"), path.string()),
                  .history = read_history(file),
                  .validation_cases = file.read_texts("validation/case"),
                  .curve = read_curve(file),
                  .evaluation = read_evaluation(file, "validation")};
  results.is_final = results.evaluation.has_value();
  if (!results.is_final) results.evaluation = read_evaluation(file, "interim");
  results.store_doubts = read_doubts(file, "store_warnings", results.validation_cases);
  if (file.has("checkups")) results.findings = file.read_texts("checkups");
  results.store_folds = read_if_there<int>(file, "store_folds");
  // Results without that are from releases that fitted these to the held-out cases.
  if (results.evaluation && !file.has("store_folds")) {
    Evaluation& old = *results.evaluation;
    old.scores.caveats.is_fitted =
        !old.despeckled_labels.empty() || file.has("validation/threshold");
  }
  for (const std::string& name : file.attributes()) {
    const bool is_ours = name == "store" || name == "device" || name == "precision" ||
                         name == "ranks" || name.ends_with("_version");
    if (is_ours && name != "format_version") results.provenance[name] = file.text(name);
  }
  return results;
}

}  // namespace

void set_aside(const Path& file) {
  if (!std::filesystem::exists(file)) return;
  Path kept = Path(file).replace_extension(".previous.h5");
  for (int number = 2; std::filesystem::exists(kept); ++number)
    kept = Path(file).replace_extension(concat(".previous-", number, ".h5"));
  std::filesystem::rename(file, kept);
  note(file.string(), " is not this training's, and is now ", kept.filename().string());
}

std::size_t Curve::best(const Task& task) const {
  const double sign = headline_metric(task).is_error ? -1 : 1;
  std::size_t best = 0;
  for (std::size_t i = 1; i < scores.size(); ++i) {
    if (sign * scores[i] >= sign * scores[best] || std::isnan(scores[best])) best = i;
  }
  return best;
}

Bytes checkpoint_bytes(const Checkpoint& checkpoint) {
  h5::File file = h5::File::in_memory(checkpoint_format);
  file.set_text("settings", to_json_text(checkpoint.settings));
  file.set_integer("updates", checkpoint.learnt.updates);
  write_history(file, checkpoint.history);
  write_weights(file, "parameters", checkpoint.learnt.parameters);
  write_weights(file, "velocity", checkpoint.learnt.velocity);
  write_weights(file, "squares", checkpoint.learnt.squares);
  file.write("validation/done", checkpoint.validation.done);
  file.write("validation/overlaps", checkpoint.validation.overlaps);
  file.write("validation/cleaned", checkpoint.validation.despeckled_overlaps);
  file.write("validation/probabilities", checkpoint.validation.outputs);
  write_lesions(file, "validation/lesions", checkpoint.validation.lesions);
  write_curve(file, checkpoint.curve);
  if (checkpoint.lineage) checkpoint.lineage->write_to(file);
  file.write("course", std::vector{to_json_text(checkpoint.course)});
  return file.take_bytes();
}

Checkpoint read_checkpoint(const Path& path) {
  return checkpoint_in(h5::File::open(path, checkpoint_format, checkpoint_remedy), path);
}

Checkpoint checkpoint_from(std::span<const std::byte> image, const Path& path) {
  return checkpoint_in(h5::File::from_bytes(image, path, checkpoint_format, checkpoint_remedy),
                       path);
}

Bytes results_bytes(const Results& results) {
  h5::File file = h5::File::in_memory(results_format);
  file.set_text("settings", to_json_text(results.settings));
  for (const auto& [name, text] : results.provenance) file.set_text(name, text);
  write_history(file, results.history);
  write_cases(file, "validation", results.validation_cases);
  write_curve(file, results.curve);
  write_doubts(file, "store_warnings", results.store_doubts);
  file.write("store_folds", results.store_folds, {.description = "Those that hold out any case"});
  if (!results.findings.empty())
    file.write("checkups", results.findings,
               {.description = "What the run measured of itself, and decided"});
  if (results.evaluation) {
    if (!results.is_final) write_cases(file, "interim", results.evaluation->scores.cases);
    write_evaluation(file, results.is_final ? "validation" : "interim", *results.evaluation);
  }
  return file.take_bytes();
}

Results read_results(const Path& path) {
  return results_in(h5::File::open(path, results_format, results_remedy), path);
}

Results results_from(std::span<const std::byte> image, const Path& path) {
  return results_in(h5::File::from_bytes(image, path, results_format, results_remedy), path);
}

std::string summary_text(const Results& results) {
  const Task& task = results.settings.network.task;
  const std::optional<Evaluation>& evaluation = results.evaluation;
  Json summary = evaluation ? json_of(evaluation->scores) : json_without_scores(task);
  if (evaluation && evaluation->scores.are_of_masks())
    summary.update({{"keep_largest", evaluation->despeckled_labels},
                    {"raw_mean_dice", evaluation->raw_score}});
  if (results.settings.post != PostProcessing())
    summary["post_processing"] = json_of(results.settings.post);
  if (evaluation) summary["best_step"] = results.curve.steps[results.curve.best(task)];
  summary.update({{"steps", results.history.size()},
                  {"samples", results.history.back().samples},
                  {"seconds", results.history.back().seconds}});
  return json_text(summary);
}

}  // namespace voxtrain
