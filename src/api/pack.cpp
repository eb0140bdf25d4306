#include "voxtrain/api/pack.hpp"

#include "voxtrain/model/model.hpp"
#include "voxtrain/run/folds_folder.hpp"

namespace voxtrain::api {
namespace {

void follow_plan_of(const std::string& run, PackOptions& options) {
  const DataPlan plan =
      read_model(runs_named(run, {.allowed = {Doubt::missing_folds, Doubt::folds}}).front()).plan;
  options.spacing = options.spacing.value_or(plan.spacing);
  options.channels = plan.channels;
  options.reading = as_planned(options.reading, plan);
  if (!options.dataset.channels.empty()) return;
  for (const ChannelPlan& channel : plan.channels) options.dataset.channels.push_back(channel.name);
}

}  // namespace

StoreIndex pack(Session& session, PackOptions options,
                const std::optional<std::string>& plan_from) {
  if (plan_from) session.cluster.together([&, &run = *plan_from] { follow_plan_of(run, options); });
  return voxtrain::pack(session.cluster, options);
}

StoreIndex add_cases(Session& session, const PackOptions& options) {
  return voxtrain::add_cases(session.cluster, options);
}

StoreIndex remove_cases(Session& session, const PackOptions& options, const std::string& names) {
  return voxtrain::remove_cases(session.cluster, options, names);
}

}  // namespace voxtrain::api
