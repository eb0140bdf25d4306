#include "voxtrain/api/predict.hpp"
#include <future>
#include <iostream>
#include "compute_options.hpp"
#include "post_options.hpp"
#include "reading_options.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/plan/json.hpp"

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

Reading scan_reading_from(const Arguments& arguments) {
  return reading_from(arguments, arguments.flag("resample"));
}

api::LoadedModels load_models(const Arguments& arguments, api::Session& session, bool only_held_out,
                              std::optional<int> split) {
  return {session,
          {.runs = arguments.operands()[0],
           .takes_best = arguments.flag("best"),
           .only_held_out = only_held_out,
           .mirrors = arguments.flag("mirror"),
           .mirror_axes = arguments.axes("mirror-axes"),
           .keeps_all_components = arguments.flag("all-components"),
           .post = post_choices_from(arguments)},
          {.predictor = {.keeps_probabilities = arguments.flag("probabilities"),
                         .keeps_uncertainty = arguments.flag("uncertainty")},
           .split = split,
           .scrutiny = scrutiny_from(arguments),
           .overwrite = arguments.flag("overwrite"),
           .each_frame = arguments.flag("each-frame")},
          compute_from(arguments)};
}

Json json_of_counts(const PredictCounts& counts) {
  return {{"predicted", counts.written},
          {"kept", counts.kept},
          {"left", counts.left},
          {"trained_on", counts.trained_on}};
}

Outcome run_predict(const Arguments& arguments, api::Session& session) {
  catch_stop_signals();
  const Reading reading = scan_reading_from(arguments);
  const std::vector<const MaskFormat*> formats = formats_from(arguments);
  const Path output = arguments.operands()[2];
  const PredictCounts counts =
      load_models(arguments, session, arguments.flag("held-out"), split_from(arguments))
          .predict(arguments.operands()[1], output, reading, formats);
  const auto [written, kept, left, trained_on] = counts;
  if (arguments.flag("json"))
    return {json_text(json_of_counts(counts)), left == 0 ? ExitStatus::done : ExitStatus::paused};
  const std::string report =
      concat("predicted ", counted(written, "case"), " into ", output.string(),
             kept > 0 ? concat(", and kept ", kept, " from before") : "", '\n');
  if (left == 0) return {report};
  return {concat(report, "paused on a signal with ", left,
                 " left; run the same command again to go on\n"),
          ExitStatus::paused};
}

Options scan_options() {
  return Options{{"format", "NAMES",
                  "of masks: some of nifti,png,seg,rtstruct (nifti, or png for 2-D)"},
                 resample_option,
                 column_option} +
         reading_options();
}

/// A request is the words that follow RUN in `predict`, but only --format and the options for
/// reading.
Json answer(api::LoadedModels& models, const std::string& request) try {
  const Json words = Json::parse(request, nullptr, false);
  require(words.is_array() && std::ranges::all_of(words, &Json::is_string),
          "a request is a JSON list of words");
  const Arguments arguments(words.get<std::vector<std::string>>(), scan_options());
  require(arguments.operands().size() == 2, "a request needs an INPUT and an OUTPUT");
  return json_of_counts(models.predict(arguments.operands()[0], arguments.operands()[1],
                                       scan_reading_from(arguments), formats_from(arguments)));
} catch (const Error& error) {
  return {{"error", error.what()}};
}

Outcome run_serve(const Arguments& arguments, api::Session& session) {
  Cluster& cluster = session.cluster;
  require<UsageError>(cluster.size() == 1,
                      "serve is one process; start it without mpirun, or use predict");
  api::LoadedModels models = load_models(arguments, session, false, 1);
  const auto reply = [](const Json& json) {
    std::cout << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  };
  reply({{"task", traits_of(models.plan().network.task).name}});
  for (std::string request;; reply(answer(models, request))) {
    auto reading =
        std::async(std::launch::async, [&] { return !std::getline(std::cin, request).fail(); });
    // Waiting for a request is no hang, so the deadline must see signs of life.
    while (reading.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready)
      cluster.progress();
    if (!reading.get()) return {};
  }
}

Options model_options() {
  return Options{{"mirror", "", "average over flips along the axes that training mirrored"},
                 {"mirror-axes", "AXES", "or along these: some of lr,ap,si, or all, or none"},
                 best_option,
                 {"probabilities", "", "also write each label's, in OUTPUT/probabilities"},
                 {"uncertainty", "",
                  "also write maps in OUTPUT/uncertainty, and confidences in cases.csv"},
                 {"each-frame", "", "take each volume of a 4-D scan for a case of its own"},
                 all_components_option,
                 strict_option,
                 allow_option,
                 overwrite_option} +
         post_options();
}

}  // namespace

Command predict_command() {
  const Options options{
      {"held-out", "", "only the cases that the run held out; with folds, each by its own"},
      {split_option.name, "N", "ranks that share each window, or auto: as memory needs (auto)"},
      json_option};
  return {"predict",
          "RUN INPUT OUTPUT",
          "Apply RUN, or an ensemble, to a scan, a folder, a DICOM export or a manifest",
          "mpirun -n 4 voxtrain predict results/fold-0,results/fold-1 imagesTs masks",
          model_options() + options + scan_options() + compute_options(),
          run_predict};
}

Command serve_command() {
  return {"serve",
          "RUN",
          "Load RUN once, and predict for each line of standard input",
          R"(echo '["scan.nii.gz", "masks"]' | voxtrain serve results/hippocampus)",
          model_options() + compute_options(),
          run_serve};
}

}  // namespace voxtrain
