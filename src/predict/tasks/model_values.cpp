#include "model_values.hpp"

#include <algorithm>
#include "voxtrain/base/error.hpp"
#include "voxtrain/model/model.hpp"

namespace voxtrain {

std::map<int, int> values_from_model(const Path& model, const Labelling& labelling) {
  require<UsageError>(
      !labelling.labels.empty(),
      "--labels-of matches labels by name; give the references' --dataset-json too");
  const DataPlan plan = read_model(list_runs(model.string()).front()).plan;
  const std::vector<RegionPlan> predicted = plan.scored();
  const std::vector<RegionPlan> wanted = labelling.scored();
  std::vector<RegionPlan> namesakes;
  for (const RegionPlan& region : wanted) {
    const auto found =
        std::ranges::find(predicted, plain_name(region.name),
                          [](const RegionPlan& own) { return plain_name(own.name); });
    require(found != predicted.end(), model.string(), ": has no label named \"", region.name,
            "\", but ", some_of(plan.output_names(), 30),
            "; rename it in the dataset.json, or make it background under \"label_map\"");
    namesakes.push_back(*found);
  }
  const auto membership = [](int value, const std::vector<RegionPlan>& regions) {
    std::vector<bool> is_in;
    for (const RegionPlan& region : regions)
      is_in.push_back(std::ranges::count(region.values, value) > 0);
    return is_in;
  };
  std::map<int, int> values;
  for (const LabelPlan& label : plan.labels) {
    const auto same =
        std::ranges::find(labelling.labels, membership(label.value, namesakes),
                          [&](const LabelPlan& own) { return membership(own.value, wanted); });
    require(same != labelling.labels.end(), model.string(), ": its value ", label.value,
            " is in other regions than any value of the references; give a dataset.json whose "
            "regions nest as the model's do");
    values[label.value] = same->value;
  }
  return values;
}

}  // namespace voxtrain
