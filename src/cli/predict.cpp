#include "compute.hpp"
#include "folds_folder.hpp"
#include "reading_options.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/predict/folders.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain {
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
  for (const std::size_t row : caveats_of(scores).counted_rows(results.validation_cases.size()))
    cases.push_back(identity_of(scores, row));
  require(!cases.empty(), folder.path.string(),
          ": was trained on all of its validation cases; leave out --held-out");
  return cases;
}

std::vector<const MaskFormat*> formats_from(const Arguments& arguments) {
  const std::map<std::string, const MaskFormat*> known{{"nifti", &label_volumes()},
                                                       {"png", &label_pictures()},
                                                       {"seg", &dicom_segmentations()},
                                                       {"rtstruct", &dicom_structure_sets()}};
  std::vector<const MaskFormat*> formats;
  for (const std::string& name : split(arguments.text("format").value_or("nifti"), ',')) {
    const auto found = known.find(lower_case(trimmed(name)));
    if (found == known.end())
      arguments.reject("format", "some of nifti, png, seg and rtstruct, with commas between");
    if (std::ranges::count(formats, found->second) == 0) formats.push_back(found->second);
  }
  return formats;
}

Ensemble ensemble_of(std::vector<Model> models, const Arguments& arguments) {
  Ensemble ensemble{.thresholds = mean_thresholds(models)};
  const auto axes = arguments.axes("mirror-axes");
  if (axes || arguments.flag("mirror")) ensemble.mirror = axes ? *axes : common_mirror_axes(models);
  if (!arguments.flag("all-components")) ensemble.specks = common_specks(models);
  if (!ensemble.specks.empty())
    note("dropping the specks of label ", join(values_of(ensemble.specks), ", "),
         "; --all-components keeps them");
  ensemble.models = std::move(models);
  return ensemble;
}

Outcome run_predict(const Arguments& arguments, Cluster& cluster) {
  catch_stop_signals();
  PredictOptions options{.input = arguments.operands()[1],
                         .output = arguments.operands()[2],
                         .predictor = {.keeps_probabilities = arguments.flag("probabilities"),
                                       .keeps_uncertainty = arguments.flag("uncertainty")},
                         .split = split_from(arguments),
                         .reading = reading_from(arguments, arguments.flag("resample")),
                         .scrutiny = scrutiny_from(arguments),
                         .overwrite = arguments.flag("overwrite"),
                         .formats = formats_from(arguments),
                         .each_frame = arguments.flag("each-frame")};
  const bool best = arguments.flag("best");
  require<UsageError>(!scan_stem(options.output) || std::filesystem::is_directory(options.output),
                      options.output.string(),
                      ": is named as a file, and masks are written into a folder; give one");
  const std::vector<Path> runs =
      cluster.together([&] { return runs_named(arguments.operands()[0], options.scrutiny); });
  std::vector<Model> models =
      cluster.together([&] { return read_ensemble(best ? best_of(runs) : runs); });
  require<UsageError>(
      !arguments.text("format") || models.front().plan.network.has_decoder(),
      "--format is for masks, and this model gives classes or numbers; leave it out");
  if (!arguments.text("format") && models.front().plan.are_pictures)
    options.formats = {&label_pictures()};
  const bool is_held_out = arguments.flag("held-out");
  std::vector<Ensemble> ensembles;
  for (std::size_t i = 0; is_held_out && i < runs.size(); ++i)
    ensembles.emplace_back(ensemble_of({models[i]}, arguments)).cases =
        cluster.together([&] { return held_out_by({runs[i]}); });
  if (!is_held_out) {
    if (models.size() > 1) note("an ensemble of ", join(runs, ", "));
    ensembles.push_back(ensemble_of(std::move(models), arguments));
  }

  const Compute compute = choose_compute(arguments, cluster);
  options.predictor.precision = compute.precision;
  options.predictor.threads = compute.threads;

  const auto [written, kept, left, trained_on] =
      predict_folder(cluster, *compute.device, ensembles, options);
  if (trained_on > 0)
    note("the model was trained on ", trained_on, " of these scans; --held-out leaves them out");
  if (std::ranges::any_of(ensembles.front().models,
                          [](const Model& model) { return model.lineage.has_gaps; }) &&
      !is_held_out)
    note(
        "the model does not record all that it was trained on, so no score of these can say if "
        "they were");
  const std::string report =
      concat("predicted ", counted(written, "case"), " into ", options.output.string(),
             kept > 0 ? concat(", and kept ", kept, " from before") : "", '\n');
  if (left == 0) return {report};
  return {concat(report, "paused on a signal with ", left,
                 " left; run the same command again to go on\n"),
          ExitStatus::paused};
}

}  // namespace

Command predict_command() {
  const Options options{
      {"mirror", "", "average over flips along the axes that training mirrored"},
      {"mirror-axes", "AXES", "or along these: some of lr,ap,si, or all, or none"},
      best_option,
      {"probabilities", "", "also write each label's, in OUTPUT/probabilities"},
      {"uncertainty", "", "also write maps in OUTPUT/uncertainty, and confidences in cases.csv"},
      {"format", "NAMES", "of masks: some of nifti,png,seg,rtstruct (nifti, or png for 2-D)"},
      {"each-frame", "", "take each volume of a 4-D scan for a case of its own"},
      all_components_option,
      {"held-out", "", "only the cases that the run held out; with folds, each by its own"},
      {split_option.name, "N", "ranks that share each window, or auto: as memory needs (auto)"},
      resample_option,
      column_option,
      strict_option,
      allow_option,
      overwrite_option};
  return {"predict",
          "RUN INPUT OUTPUT",
          "Apply RUN, or an ensemble, to a scan, a folder, a DICOM export or a manifest",
          "mpirun -n 4 voxtrain predict results/fold-0,results/fold-1 imagesTs masks",
          options + reading_options() + compute_options(),
          run_predict};
}

}  // namespace voxtrain
