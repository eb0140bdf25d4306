#include "voxtrain/api/train.hpp"

namespace voxtrain::api {
namespace {

Invocation invocation_of(Cluster& cluster, const TrainOptions& options, const Compute& compute,
                         int ranks) {
  const Path store =
      is_remote(options.store) ? options.store : std::filesystem::absolute(options.store);
  Provenance provenance{{"store", store.string()},
                        {"device", compute.device->traits().description},
                        {"precision", compute.precision_name()},
                        {"ranks", concat(ranks)}};
  for (const auto& [name, version] : versions()) provenance[name + "_version"] = version;
  Invocation invocation{options, compute.precision, compute.threads, provenance};
  if (options.network_file.empty()) return invocation;
  invocation.given = cluster.together(
      [&] { return std::make_shared<const NetworkFile>(read_network(options.network_file)); });
  invocation.choices.network.given = invocation.given->network;
  invocation.choices.network.is_flat = invocation.given->network.dimensions == 2;
  return invocation;
}

}  // namespace

RunOutcome train(Session& session, const TrainOptions& options, const ComputeOptions& where) {
  Cluster& cluster = session.cluster;
  const Compute compute = choose_compute(cluster, where);
  return train_run(cluster, *compute.device,
                   invocation_of(cluster, options, compute, cluster.size()),
                   read_index(cluster, options.store));
}

FoldsOutcome train_each_fold(Session& session, const TrainOptions& options,
                             const ComputeOptions& where) {
  Cluster& cluster = session.cluster;
  const StoreIndex store = read_index(cluster, options.store);
  const auto folds = static_cast<int>(folds_of(store).size());
  require<SharedError>(folds > 0, options.store.string(),
                       ": has no fold that holds a case out; give --fold all");
  const int crews = folds_at_once(folds, cluster.size(), options.split.value_or(1));
  Cluster crew(cluster, cluster.rank() / (cluster.size() / crews));
  const Compute compute = choose_compute(cluster, where, &crew);
  return train_folds(cluster, crew, *compute.device,
                     invocation_of(cluster, options, compute, crew.size()), store);
}

}  // namespace voxtrain::api
