#include "voxtrain/api/predict.hpp"
#include "compute_options.hpp"
#include "reading_options.hpp"
#include "voxtrain/cluster/launcher.hpp"

namespace voxtrain {
namespace {

std::vector<const MaskFormat*> formats_from(const Arguments& arguments) {
  const std::map<std::string, const MaskFormat*> known{{"nifti", &label_volumes()},
                                                       {"png", &label_pictures()},
                                                       {"seg", &dicom_segmentations()},
                                                       {"rtstruct", &dicom_structure_sets()}};
  std::vector<const MaskFormat*> formats;
  const auto names = arguments.text("format");
  if (!names) return formats;
  for (const std::string& name : split(*names, ',')) {
    const auto found = known.find(lower_case(trimmed(name)));
    if (found == known.end())
      arguments.reject("format", "some of nifti, png, seg and rtstruct, with commas between");
    if (std::ranges::count(formats, found->second) == 0) formats.push_back(found->second);
  }
  return formats;
}

Outcome run_predict(const Arguments& arguments, api::Session& session) {
  catch_stop_signals();
  const PredictOptions options{.input = arguments.operands()[1],
                               .output = arguments.operands()[2],
                               .predictor = {.keeps_probabilities = arguments.flag("probabilities"),
                                             .keeps_uncertainty = arguments.flag("uncertainty")},
                               .split = split_from(arguments),
                               .reading = reading_from(arguments, arguments.flag("resample")),
                               .scrutiny = scrutiny_from(arguments),
                               .overwrite = arguments.flag("overwrite"),
                               .formats = formats_from(arguments),
                               .each_frame = arguments.flag("each-frame")};
  const api::EnsembleOptions ensemble{.runs = arguments.operands()[0],
                                      .takes_best = arguments.flag("best"),
                                      .only_held_out = arguments.flag("held-out"),
                                      .mirrors = arguments.flag("mirror"),
                                      .mirror_axes = arguments.axes("mirror-axes"),
                                      .keeps_all_components = arguments.flag("all-components")};
  const auto [written, kept, left, trained_on] =
      api::predict(session, ensemble, options, compute_from(arguments));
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
