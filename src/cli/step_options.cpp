#include "step_options.hpp"

#include "compute_options.hpp"
#include "voxtrain/train/default_recipes.hpp"

namespace voxtrain {

Options step_options() {
  return Options{{"batch-size", "N", "over all ranks (2)"},
                 {"recipe", "NAME", "whose optimiser to use (nnunet)"},
                 {"input-channels", "N", "(1)"},
                 {"classes", "N", "with the background (3)"},
                 split_option,
                 json_option} +
         network_options();
}

StepSpec step_spec(const Arguments& arguments, int ranks) {
  const DataShape data{
      .median_extent = {40, 56, 40},
      .channels =
          static_cast<int>(arguments.integer("input-channels", 1, max_channels).value_or(1)),
      .classes = static_cast<int>(arguments.integer("classes", 2, max_classes).value_or(3))};
  const NetworkOverrides overrides = network_overrides(arguments);
  const NetworkPlan network = with_overrides(
      overrides.architecture == Architecture::resnet ? plan_classifier(data) : plan_network(data),
      data.spacing, overrides);
  const std::string recipe = arguments.choice("recipe", {"fast", "nnunet"}).value_or("nnunet");
  return {.network = network,
          .optimiser = make_recipe(recipe, {.network = network}).optimiser,
          .global_batch = arguments.count("batch-size")
                              .value_or(std::max(2, ranks / split_from(arguments).value_or(1))),
          .ranks = ranks > 1 ? std::optional(ranks) : std::nullopt};
}

Json operations_of(const StepTiming& timing) {
  Json operations = Json::array();
  for (const OpCost& cost : timing.costs)
    operations.push_back({{"name", cost.name},
                          {"count", cost.count},
                          {"seconds", cost.seconds},
                          {"bytes", cost.bytes},
                          {"flops", cost.flops}});
  return operations;
}

}  // namespace voxtrain
