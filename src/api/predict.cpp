#include "voxtrain/api/predict.hpp"

#include "voxtrain/base/log.hpp"
#include "voxtrain/image/volume_format.hpp"
#include "voxtrain/run/folds_folder.hpp"

namespace voxtrain::api {
namespace {

/// The axes that all the models were trained to mirror.
AxisSet common_mirror_axes(const std::vector<Model>& models) {
  AxisSet axes{};
  for (int axis = 0; axis < 3; ++axis)
    axes[axis] = std::ranges::all_of(
        models, [&](const Model& model) { return model.plan.mirror_axes[axis]; });
  if (axes == AxisSet{})
    warn(
        "the model was trained without mirroring, so --mirror does nothing; --mirror-axes forces "
        "it");
  return axes;
}

std::vector<CaseIdentity> held_out_by(const RunFolder& folder) {
  const Results results = read_results(folder.results());
  std::vector<CaseIdentity> cases;
  if (!results.is_final || !results.evaluation) {
    for (const std::string& name : results.validation_cases) cases.push_back({name});
    return cases;
  }
  const Scores& scores = results.evaluation->scores;
  for (const std::size_t row : scores.counted_rows()) cases.push_back(identity_of(scores, row));
  require(!cases.empty(), folder.path.string(),
          ": was trained on all of its validation cases; leave out --held-out");
  return cases;
}

Ensemble ensemble_of(std::vector<Model> models, const EnsembleOptions& wanted) {
  Ensemble ensemble{.thresholds = mean_thresholds(models)};
  if (wanted.mirror_axes || wanted.mirrors)
    ensemble.mirror = wanted.mirror_axes ? *wanted.mirror_axes : common_mirror_axes(models);
  if (!wanted.keeps_all_components) ensemble.specks = common_specks(models);
  if (!ensemble.specks.empty())
    note("dropping the specks of label ", join(values_of(ensemble.specks), ", "),
         "; --all-components keeps them");
  ensemble.models = std::move(models);
  return ensemble;
}

}  // namespace

PredictCounts predict(Session& session, const EnsembleOptions& wanted, PredictOptions options,
                      const ComputeOptions& where) {
  Cluster& cluster = session.cluster;
  require<UsageError>(!scan_stem(options.output) || std::filesystem::is_directory(options.output),
                      options.output.string(),
                      ": is named as a file, and masks are written into a folder; give one");
  const std::vector<Path> runs =
      cluster.together([&] { return runs_named(wanted.runs, options.scrutiny); });
  std::vector<Model> models =
      cluster.together([&] { return read_ensemble(wanted.takes_best ? best_of(runs) : runs); });
  require<UsageError>(
      options.formats.empty() || models.front().plan.network.has_decoder(),
      "--format is for masks, and this model gives classes or numbers; leave it out");
  if (options.formats.empty())
    options.formats = {models.front().plan.are_pictures ? &label_pictures() : &label_volumes()};
  std::vector<Ensemble> ensembles;
  for (std::size_t i = 0; wanted.only_held_out && i < runs.size(); ++i)
    ensembles.emplace_back(ensemble_of({models[i]}, wanted)).cases =
        cluster.together([&] { return held_out_by({runs[i]}); });
  if (!wanted.only_held_out) {
    if (models.size() > 1) note("an ensemble of ", join(runs, ", "));
    ensembles.push_back(ensemble_of(std::move(models), wanted));
  }

  const Compute compute = choose_compute(cluster, where);
  options.predictor.precision = compute.precision;
  options.predictor.threads = compute.threads;

  const PredictCounts counts = predict_folder(cluster, *compute.device, ensembles, options);
  if (counts.trained_on > 0)
    note("the model was trained on ", counts.trained_on,
         " of these scans; --held-out leaves them out");
  if (std::ranges::any_of(ensembles.front().models,
                          [](const Model& model) { return model.lineage.has_gaps; }) &&
      !wanted.only_held_out)
    note(
        "the model does not record all that it was trained on, so no score of these can say if "
        "they were");
  return counts;
}

}  // namespace voxtrain::api
