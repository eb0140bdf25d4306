#include "emphasis.hpp"

#include <algorithm>

#include "voxtrain/net/network.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {

std::vector<float> output_weights(const Settings& settings, const DataPlan& plan) {
  if (settings.label_weights.empty()) return {};
  const std::vector<std::string> names = plan.output_names();
  std::vector<float> weights(names.size(), 1);
  for (const auto& [name, weight] : settings.label_weights)
    weights[find_label(names, name, "--label-weights")] = static_cast<float>(weight);
  return weights;
}

void check_frozen(const Settings& settings) {
  if (settings.frozen.empty()) return;
  const Outline outline(settings.network);
  std::vector<std::string> names;
  for (const Parameter& parameter : outline.parameters.list()) {
    if (parameter.role != Parameter::Role::statistic) names.push_back(parameter.name);
  }
  std::vector<std::string> learning = names;
  for (const std::string& pattern : settings.frozen) {
    const auto matches = [&](const std::string& name) { return is_matched(name, pattern); };
    require<UsageError>(std::ranges::any_of(names, matches), "--freeze ", pattern,
                        ": matches no parameter; they are ", some_of(names));
    std::erase_if(learning, matches);
  }
  require<UsageError>(!learning.empty(), "--freeze ", join(settings.frozen, ","),
                      ": leaves nothing to learn; give fewer");
}

}  // namespace voxtrain
