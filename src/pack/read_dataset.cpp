#include "read_dataset.hpp"

#include "pack_task.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cases/visit_cases.hpp"
#include "voxtrain/cluster/shared_values.hpp"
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

}  // namespace

Dataset read_dataset(Cluster& cluster, const DatasetOptions& options, const Reading& reading) {
  Dataset dataset = value_from_root(
      cluster, [&] { return list_dataset(options, reading, [&] { cluster.progress(); }); });
  if (dataset.records) share_out_records(cluster, *dataset.records, dataset);
  const auto& task = part_of<PackTask>(dataset.task);
  if (!options.plan) {
    task.settle_labels(cluster, options.path, dataset, reading);
    return dataset;
  }
  cluster.together([&] {
    const Task& wanted = options.plan->network.task;
    require(dataset.task == wanted, options.path.string(), ": is for ",
            traits_of(dataset.task).name, ", and the store for ", traits_of(wanted).name,
            "; give it the columns that the store's dataset had");
    task.adopt_labels(options.path, *options.plan, dataset);
  });
  settle_structures(cluster, options.path, dataset);
  return dataset;
}

}  // namespace voxtrain
