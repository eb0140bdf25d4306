#include "voxtrain/model/model.hpp"

#include "voxtrain/base/statistics.hpp"
#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/net/network.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {
namespace {

constexpr h5::Format model_format{"voxtrain model", 4};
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

void Model::shift_logits(float times) {
  if (plan.prior_shifts.empty()) return;
  std::vector<float>& bias = weights[head_bias(plan.network)].values;
  require(bias.size() == plan.prior_shifts.size(), "a model's head does not fit its labels");
  for (std::size_t i = 0; i < bias.size(); ++i) bias[i] += times * plan.prior_shifts[i];
}

Bytes model_bytes(const Model& model) {
  h5::File file = h5::File::in_memory({model_format.name, model.plan.format_version()});
  file.set_text("plan", to_json_text(model.plan));
  file.write("network", std::vector{network_text(json_of(nodes_of(model.plan.network)))},
             {.description = "Its nodes, as JSON"});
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
          path.string(), ": is nnU-Net's; convert it with from_nnunet.py");
  require(std::filesystem::exists(model), path.string(),
          ": has no model.h5, so it is not a run or its training is unfinished; run `voxtrain "
          "train` again to finish it");
  return model_in(h5::File::open(model, model_format, remedy), model);
}

Model model_from(std::span<const std::byte> image, const Path& path) {
  return model_in(h5::File::from_bytes(image, path, model_format, remedy), path);
}

std::vector<Path> list_parts(const std::string& text) {
  std::vector<Path> parts;
  if (std::error_code too_long; !std::filesystem::exists(text, too_long)) {
    for (const std::string& part : split(text, ',')) {
      if (!part.empty()) parts.emplace_back(part);
    }
  }
  if (parts.empty()) parts.emplace_back(text);
  return parts;
}

std::vector<Path> list_runs(const std::string& text) {
  namespace fs = std::filesystem;
  const auto is_run = [](const Path& folder) {
    return fs::exists(folder / "model.h5") || fs::exists(folder / "results.h5");
  };
  std::vector<Path> runs;
  for (const Path& part : list_parts(text)) {
    const std::size_t before = runs.size();
    if (std::error_code too_long; fs::is_directory(part, too_long) && !is_run(part))
      std::ranges::copy_if(list_folder(part), std::back_inserter(runs), is_run);
    if (runs.size() == before) runs.push_back(part);
  }
  return runs;
}

std::vector<Model> read_ensemble(const std::vector<Path>& paths) {
  std::vector<Model> models;
  for (const Path& path : paths) {
    const DataPlan& plan = models.emplace_back(read_model(path)).plan;
    const DataPlan& first = models.front().plan;
    require(plan.stored_spacing() == first.stored_spacing() && plan.channels == first.channels &&
                plan.network.task == first.network.task && plan.labels == first.labels &&
                plan.regions == first.regions && plan.ignored == first.ignored,
            path.string(), ": has another spacing, other channels or other labels than ",
            paths.front().string(),
            "; make an ensemble of runs on one store, which was packed with --plan-from if they "
            "are fine-tuned");
  }
  return models;
}

void choose_post_processing(std::span<Model> models, const PostChoices& choices,
                            const std::string& names) {
  for (Model& model : models) {
    model.plan.post = choices.over(model.plan.post, model.plan);
    require(model.plan.post == models.front().plan.post, names, ": one model's post-processing is ",
            show(models.front().plan.post), ", and another's ", show(model.plan.post),
            "; give those options here, with none for one that is not wanted");
  }
}

std::vector<SpeckRule> common_specks(std::span<const Model> models) {
  std::vector<SpeckRule> common;
  for (SpeckRule rule : specks_in_force(models.front().plan)) {
    for (const Model& model : models) {
      const auto own = std::ranges::find(model.plan.specks, rule.value, &SpeckRule::value);
      rule.millilitres =
          own == model.plan.specks.end() ? 0 : std::min(rule.millilitres, own->millilitres);
    }
    if (rule.millilitres > 0) common.push_back(rule);
  }
  return common;
}

std::vector<float> mean_thresholds(std::span<const Model> models) {
  std::vector<Mean> means;
  for (const Model& model : models) {
    const std::vector<float> own = output_thresholds(model.plan);
    means.resize(std::max(means.size(), own.size()));
    for (std::size_t i = 0; const float threshold : own) means[i++].add(threshold);
  }
  std::vector<float> thresholds;
  for (const Mean& mean : means) thresholds.push_back(static_cast<float>(mean.value()));
  return thresholds;
}

}  // namespace voxtrain
