#include "read_dataset.hpp"

#include "join_datasets.hpp"
#include "joint_labels.hpp"
#include "pack_task.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/visit_cases.hpp"
#include "voxtrain/cluster/shared_values.hpp"
#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/dataset/tfrecords.hpp"

namespace voxtrain {
namespace {

void share_out_records(Cluster& cluster, const RecordLayout& layout, Dataset& dataset) {
  Progress progress("listing", "files");
  const auto [first, last] = cluster.share_of(std::ssize(dataset.record_files));
  for (std::int64_t i = first; i < last; ++i) {
    list_records(dataset.record_files[i], layout, dataset, [&] { cluster.progress(); });
    progress.update((i + 1 - first) * cluster.size(), (last - first) * cluster.size());
  }
  dataset.cases = gather_cases(cluster, dataset.cases);
  dataset.problems = cluster.gather(dataset.problems);
  drop_duplicates(dataset, layout.files);
}

Dataset list_on_all_ranks(Cluster& cluster, const DatasetOptions& options, const Reading& reading) {
  Dataset dataset = value_from_root(
      cluster, [&] { return list_dataset(options, reading, [&] { cluster.progress(); }); });
  if (dataset.records) share_out_records(cluster, *dataset.records, dataset);
  if (options.plan != nullptr) {
    const Task& wanted = options.plan->network.task;
    require<SharedError>(dataset.task == wanted, options.path.string(), ": is for ",
                         traits_of(dataset.task).name, ", and the store for ",
                         traits_of(wanted).name,
                         "; give it the columns that the store's dataset had");
  }
  return dataset;
}

/// One --dataset-json cannot be every dataset's, so a manifest's may lie beside it.
DatasetOptions options_for(const Path& path, DatasetOptions all) {
  const Path beside = path.parent_path() / "dataset.json";
  if (!is_manifest(path) && !all.others.empty()) all.description.clear();
  if (is_manifest(path) && all.description.empty() && std::filesystem::exists(beside))
    all.description = beside;
  all.path = path;
  return all;
}

Dataset read_by_name(Cluster& cluster, const DatasetOptions& options, const Reading& reading,
                     const StoreIndex& store) {
  std::vector<Path> paths{options.path};
  append(paths, options.others);
  if (std::ranges::none_of(paths, is_manifest)) {
    require<UsageError>(options.description.empty() || paths.size() == 1,
                        "--dataset-json is for the manifests among several datasets, and each "
                        "folder has its own; leave it out");
    require<UsageError>(reading.columns.empty(),
                        "--column: no dataset is a manifest; leave it out");
  }
  std::vector<Dataset> parts;
  for (const Path& path : paths) {
    Reading own = reading;
    if (!is_manifest(path)) own.columns.clear();
    DatasetOptions wanted = options;
    cluster.on_root([&] { wanted = options_for(path, options); });  // which alone lists it
    wanted.path = path;
    parts.push_back(list_on_all_ranks(cluster, wanted, own));
  }
  cluster.together([&] { check_alike(paths, parts); });
  const auto& task = part_of<PackTask>(parts.front().task);
  const Labelling labelling = task.join_labels(cluster, paths, parts, options.plan, reading);
  return cluster.together([&] {
    for (std::size_t i = 0; i < parts.size(); ++i) task.adopt_labels(paths[i], labelling, parts[i]);
    return join_datasets(paths, std::move(parts), labelling, store);
  });
}

}  // namespace

Dataset read_dataset(Cluster& cluster, const DatasetOptions& options, const Reading& reading,
                     const StoreIndex& added_to) {
  if (!options.others.empty() || (options.plan != nullptr && options.plan->source.joins_datasets))
    return read_by_name(cluster, options, reading, added_to);
  DatasetOptions wanted = options;
  // A manifest's values may mean other labels than the store's.
  if (options.plan != nullptr && options.plan->network.task == Task(tasks::Segmentation()) &&
      std::ranges::none_of(options.plan->labels, is_unnamed))
    cluster.on_root([&] { wanted = options_for(options.path, options); });
  Dataset dataset = list_on_all_ranks(cluster, wanted, reading);
  const auto& task = part_of<PackTask>(dataset.task);
  if (options.plan == nullptr) {
    task.settle_labels(cluster, options.path, dataset, reading);
    return dataset;
  }
  cluster.together([&] { task.adopt_labels(options.path, *options.plan, dataset); });
  if (!dataset.sources.empty()) return read_by_name(cluster, options, reading, added_to);
  settle_structures(cluster, options.path, dataset);
  return dataset;
}

}  // namespace voxtrain
