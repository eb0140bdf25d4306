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
  PostChoices post = wanted.post;
  if (wanted.keeps_all_components) {
    if (!post.keep_largest) post.keep_largest.emplace();
    if (!post.least_volume) post.least_volume.emplace();
  }
  choose_post_processing(models, post, wanted.runs);
  if (const PostProcessing& chosen = models.front().plan.post; chosen != PostProcessing())
    note("post-processing: ", show(chosen));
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

LoadedModels::LoadedModels(Session& session, const EnsembleOptions& wanted, PredictOptions options,
                           const ComputeOptions& where)
    : cluster_(session.cluster), options_(std::move(options)) {
  const std::vector<Path> runs =
      cluster_.together([&] { return runs_named(wanted.runs, options_.scrutiny); });
  std::vector<Model> models =
      cluster_.together([&] { return read_ensemble(wanted.takes_best ? best_of(runs) : runs); });
  for (std::size_t i = 0; wanted.only_held_out && i < runs.size(); ++i)
    ensembles_.emplace_back(cluster_.together([&] { return ensemble_of({models[i]}, wanted); }))
        .cases = cluster_.together([&] { return held_out_by({runs[i]}); });
  if (!wanted.only_held_out) {
    if (models.size() > 1) note("an ensemble of ", join(runs, ", "));
    ensembles_.push_back(cluster_.together([&] { return ensemble_of(std::move(models), wanted); }));
  }

  compute_ = choose_compute(cluster_, where);
  options_.predictor.precision = compute_.precision;
  options_.predictor.threads = compute_.threads;
}

PredictCounts LoadedModels::predict(const Path& input, const Path& output, const Reading& reading,
                                    const std::vector<const MaskFormat*>& formats) {
  require<UsageError>(!scan_stem(output) || std::filesystem::is_directory(output), output.string(),
                      ": is named as a file, and masks are written into a folder; give one");
  require<UsageError>(
      formats.empty() || plan().network.has_decoder(),
      "--format is for masks, and this model gives classes or numbers; leave it out");
  options_.formats = formats;
  if (formats.empty())
    options_.formats = {plan().are_pictures ? &label_pictures() : &label_volumes()};
  options_.input = input;
  options_.output = output;
  options_.reading = reading;
  const PredictCounts counts = predict_folder(cluster_, *compute_.device, ensembles_, options_);
  if (counts.trained_on > 0)
    note("the model was trained on ", counts.trained_on,
         " of these scans; --held-out leaves them out");
  if (std::ranges::any_of(ensembles_.front().models,
                          [](const Model& model) { return model.lineage.has_gaps; }) &&
      !ensembles_.front().cases)
    note(
        "the model does not record all that it was trained on, so no score of these can say if "
        "they were");
  return counts;
}

PredictCounts predict(Session& session, const EnsembleOptions& wanted,
                      const PredictOptions& options, const ComputeOptions& where) {
  return LoadedModels(session, wanted, options, where)
      .predict(options.input, options.output, options.reading, options.formats);
}

}  // namespace voxtrain::api
