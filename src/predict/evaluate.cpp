#include "voxtrain/predict/evaluate.hpp"

#include "tasks/evaluations.hpp"
#include "voxtrain/dataset/dataset_json.hpp"
#include "voxtrain/predict/folders.hpp"

namespace voxtrain {
namespace {

/// The table that `predictions` is or holds; empty if there is none.
Path class_table_in(const Path& predictions) {
  if (is_manifest(predictions)) return predictions;
  const Path inside = predictions / class_table_name;
  return std::filesystem::exists(inside) ? inside : Path();
}

/// The references say which task it is of.
Scores evaluate_table(const Path& table, const Labelling& labelling,
                      const EvaluateOptions& options) {
  const Task task =
      is_manifest(options.references)
          ? read_manifest(options.references, ManifestUse::scoring, options.reading).task
          : tasks::Classification();
  if (task == Task(tasks::Findings())) return evaluate_findings(table, options);
  if (task == Task(tasks::Regression())) return evaluate_values(table, options);
  return evaluate_classes(table, labelling, options);
}

}  // namespace

Scores evaluate_folder(Cluster& cluster, const EvaluateOptions& options) {
  const Labelling labelling = cluster.together([&] {
    return options.description.empty() ? Labelling() : read_labelling(options.description);
  });
  const std::string table =
      cluster.from_root([&] { return class_table_in(options.predictions).string(); });
  Scores scores = table.empty()
                      ? evaluate_masks(cluster, labelling, options)
                      : cluster.together([&] { return evaluate_table(table, labelling, options); });
  // Where all were trained on, that is what was asked for, and a note says so.
  const std::int64_t trained = scores.caveats.trained_count();
  scores.caveats.leaves_out = !options.scrutiny.allowed.contains(Doubt::trained_on) &&
                              trained > 0 && trained < std::ssize(scores.cases);
  return scores;
}

}  // namespace voxtrain
