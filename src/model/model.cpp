#include "voxtrain/model/model.hpp"

#include "voxtrain/base/statistics.hpp"
#include "voxtrain/image/deflate.hpp"

namespace voxtrain {
namespace {

constexpr h5::Format model_format{"voxtrain model", 2};
constexpr const char* remedy =
    "copy it again, or remove it and run `voxtrain train` again to rewrite it from the checkpoint";

Model model_in(const h5::File& file, const Path& path) {
  return {parse_data_plan(file.text("plan"), path.string()), read_weights(file, "parameters"),
          file.has("norms") ? file.read<Quartiles>("norms") : std::vector<Quartiles>(),
          Lineage::read_from(file).value_or(Lineage::unknown())};
}

}  // namespace

std::uint32_t Model::checksum() const {
  std::uint32_t sum = voxtrain::checksum(to_json_text(plan));
  for (const auto& [name, tensor] : weights) sum = voxtrain::checksum(tensor.values, sum);
  return sum;
}

Bytes model_bytes(const Model& model) {
  h5::File file = h5::File::in_memory({model_format.name, model.plan.format_version()});
  file.set_text("plan", to_json_text(model.plan));
  write_weights(file, "parameters", model.weights);
  file.write("norms", model.norms,
             {.description = "The quartiles of each measure of the store's scans"});
  model.lineage.write_to(file);
  return file.take_bytes();
}

Model read_model(const Path& path) {
  require(std::filesystem::exists(path), path.string(),
          ": there is no such run or model; check the path");
  const Path model = std::filesystem::is_directory(path) ? path / "model.h5" : path;
  require(std::filesystem::exists(model) || !std::filesystem::exists(path / "plans.json"),
          path.string(), ": is nnU-Net's; convert it with scripts/from_nnunet.py");
  require(std::filesystem::exists(model), path.string(),
          ": has no model.h5, so it is not a run or its training is unfinished; run `voxtrain "
          "train` again to finish it");
  return model_in(h5::File::open(model, model_format, remedy), model);
}

Model model_from(std::span<const std::byte> image, const Path& path) {
  return model_in(h5::File::from_bytes(image, path, model_format, remedy), path);
}

std::vector<Path> list_runs(const std::string& text) {
  namespace fs = std::filesystem;
  const auto is_run = [](const Path& folder) {
    return fs::exists(folder / "model.h5") || fs::exists(folder / "results.h5");
  };
  std::vector<Path> runs;
  std::error_code too_long;
  if (!fs::exists(text, too_long)) {
    for (const std::string& part : split(text, ',')) {
      if (!part.empty()) runs.emplace_back(part);
    }
  } else if (fs::is_directory(text) && !is_run(text)) {
    std::ranges::copy_if(list_folder(text), std::back_inserter(runs), is_run);
  }
  if (runs.empty()) runs.emplace_back(text);
  return runs;
}

std::vector<Model> read_ensemble(const std::vector<Path>& paths) {
  std::vector<Model> models;
  for (const Path& path : paths) {
    const DataPlan& plan = models.emplace_back(read_model(path)).plan;
    const DataPlan& first = models.front().plan;
    require(plan.stored_spacing() == first.stored_spacing() && plan.channels == first.channels &&
                plan.network.task() == first.network.task() &&
                static_cast<const Labelling&>(plan) == first,
            path.string(), ": has another spacing, other channels or other labels than ",
            paths.front().string(), "; make an ensemble of runs on one store");
  }
  return models;
}

std::vector<int> common_keep_largest(std::span<const Model> models) {
  std::vector<int> values;
  for (const LabelPlan& label : models.front().plan.labels) {
    const auto votes = std::ranges::count_if(models, [&](const Model& model) {
      return std::ranges::count(model.plan.keep_largest, label.value) > 0;
    });
    if (2 * votes > std::ssize(models)) values.push_back(label.value);
  }
  return values;
}

std::vector<float> mean_thresholds(std::span<const Model> models) {
  std::vector<Mean> means;
  for (const Model& model : models) {
    means.resize(std::max(means.size(), model.plan.thresholds.size()));
    for (std::size_t i = 0; const float threshold : model.plan.thresholds)
      means[i++].add(threshold);
  }
  std::vector<float> thresholds;
  for (const Mean& mean : means) thresholds.push_back(static_cast<float>(mean.value()));
  return thresholds;
}

}  // namespace voxtrain
