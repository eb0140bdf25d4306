#include "voxtrain/api/export.hpp"

#include "voxtrain/base/log.hpp"
#include "voxtrain/model/bundle.hpp"
#include "voxtrain/model/network_file.hpp"
#include "voxtrain/run/folds_folder.hpp"

namespace voxtrain::api {

DataPlan export_models(const ExportOptions& options) {
  const Path& output = options.output;
  const std::string ending = lower_case(output.extension().string());
  require<UsageError>(!options.is_network || (ending == ".json" && !options.is_bundle),
                      "--network ", output.string(),
                      ": give a name that ends in .json, and leave out --bundle");
  require<UsageError>(options.is_network || options.is_bundle != (ending == ".onnx"),
                      output.string(),
                      ": give a name that ends in .onnx, or a folder and --bundle");
  const std::vector<Path> runs = runs_named(options.runs, options.scrutiny);
  std::vector<Model> models = read_ensemble(options.takes_best ? best_of(runs) : runs);
  choose_post_processing(models, options.post, options.runs);
  if (const PostProcessing& post = models.front().plan.post; post != PostProcessing())
    note(options.is_network  ? "a network file has no post-processing, so it lacks "
         : options.is_bundle ? "the bundle applies "
                             : "the file gives logits; its metadata ask whoever runs it to apply ",
         show(post));
  require<UsageError>(!options.is_network || runs.size() == 1, options.runs, ": has ", runs.size(),
                      " models, and --network writes one; give one of ", join(runs, ", "));
  if (runs.size() > 1) note("an ensemble of ", join(runs, ", "));
  if (const std::vector<SpeckRule> specks = common_specks(models);
      options.is_bundle && !specks.empty())
    note("the bundle drops the specks of label ", join(values_of(specks), ", "),
         ", as `predict` does");
  std::map<Path, std::string> files;
  if (options.is_network) {
    files = network_files(models.front(), output);
  } else if (options.is_bundle) {
    const std::string name =
        (std::filesystem::absolute(output) / "").lexically_normal().parent_path().filename();
    for (auto& [file, bytes] : bundle_files(models, name, options.order))
      files[output / file] = std::move(bytes);
  } else {
    files[output] = onnx_bytes(models, options.order);
  }
  for (const auto& [file, bytes] : files) {
    if (std::filesystem::exists(file) && read_text(file) != bytes)
      check_replaceable(file, options.overwrite);
  }
  for (const auto& [file, bytes] : files) {
    if (file.has_parent_path()) make_folder(file.parent_path());
    write_atomically(file, bytes);
  }
  return models.front().plan;
}

}  // namespace voxtrain::api
