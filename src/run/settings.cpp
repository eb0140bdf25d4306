#include "voxtrain/run/settings.hpp"
#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/plan/json.hpp"

#include <algorithm>

namespace voxtrain {

std::string show_strength(const Recipe& recipe) {
  return recipe.freedom.strengthens ? "as measured" : recipe.strength;
}

std::string show_mirroring(const Recipe& recipe) {
  return recipe.freedom.may_mirror != AxisSet() ? "as measured"
                                                : show_axes(recipe.augmentation.mirror);
}

std::vector<std::pair<std::string, std::string>> named_values(const Settings& settings) {
  const std::optional<Network>& given = settings.network.given;
  std::vector<std::string> weights;
  for (const auto& [name, weight] : settings.label_weights)
    weights.push_back(concat(name, '=', weight));
  return {
      {"the store's contents", settings.store_identity},
      {"the network (--model, --patch-size, --channels)",
       concat(
           show(settings.network), ", ", settings.network.input_channels, " in, ",
           settings.network.classes, " out",
           given ? concat(", checksum ", std::hex, checksum(network_text(json_of(*given)))) : "")},
      {"--plan-memory", settings.plan_memory > 0 ? show_bytes(settings.plan_memory) : "not set"},
      {"--spacing", settings.spacing ? show(*settings.spacing) : "the store's"},
      {"--recipe", settings.recipe.name},
      {"--loss", settings.recipe.loss},
      {"--label-weights", weights.empty() ? "not set" : join(weights, ",")},
      {"--freeze", settings.frozen.empty() ? "not set" : join(settings.frozen, ",")},
      {"--augmentation", show_strength(settings.recipe)},
      {"--steps", settings.length.steps > 0 ? concat(settings.length.steps) : "not set"},
      {"--train-for",
       settings.length.seconds > 0 ? concat(settings.length.seconds, 's') : "not set"},
      {"--batch-size", concat(settings.batch_size)},
      {"--learning-rate", concat(settings.learning_rate)},
      {"--fold", settings.fold == all_folds ? "all" : concat(settings.fold)},
      {"--seed", concat(settings.seed)},
      {"--mirror-axes", show_mirroring(settings.recipe)},
      {"post-processing", show(settings.post)}};
}

double Length::fraction(std::int64_t steps_done, double seconds_done) const {
  return std::min(steps > 0 ? static_cast<double>(steps_done) / static_cast<double>(steps)
                            : seconds_done / seconds,
                  1.0);
}

std::vector<std::string> differences(const Settings& now, const Settings& before) {
  const auto ours = named_values(now);
  const auto theirs = named_values(before);
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] != theirs[i])
      changes.push_back(concat(ours[i].first, ": ", ours[i].second, ", was ", theirs[i].second));
  }
  return changes;
}

}  // namespace voxtrain
