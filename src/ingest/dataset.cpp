#include "voxtrain/ingest/dataset.hpp"

#include "classes.hpp"
#include "description.hpp"
#include "layout.hpp"
#include "tfrecords.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {
namespace {

/// Every rank parses the text that rank 0 read.
template <class Parse>
void read_shared(Cluster& cluster, const Path& file, const Parse& parse) {
  const std::string text = cluster.from_root([&] { return read_description(file); });
  cluster.together([&] { parse(text); });
}

void find_in_folder(Cluster& cluster, const Path& folder, Dataset& dataset) {
  // nnU-Net's first version lists its cases without their channel suffixes.
  cluster.on_root([&] {
    const auto is_there = [](const CaseFiles& files) {
      return std::filesystem::exists(files.images.front());
    };
    if (std::ranges::any_of(dataset.cases, is_there)) return warn_of_unlisted(folder, dataset);
    dataset.cases.clear();
    pair_files(folder, dataset);
  });
  if (!cluster.is_root()) dataset.cases.clear();
  dataset.cases = gather_cases(cluster, dataset.cases);
  cluster.share(dataset.problems);
  cluster.share(dataset.warnings);
}

/// The values that the masks hold. A bad mask is reported later, with the rest.
void discover_labels(Cluster& cluster, const Path& manifest, Dataset& dataset) {
  std::vector<std::int64_t> seen(max_label_value + 1);
  visit_cases(cluster, "finding labels", dataset.cases, [&](std::size_t index) {
    const Mask mask = read_mask(dataset.cases[index].mask);
    std::vector<bool> has(seen.size());
    for (const std::uint16_t value : mask.values.values) has[value] = true;
    const auto count = std::ranges::count(has, true);
    if (count > max_classes)
      return;  // an image, which the survey reports for its undeclared labels
    for (std::size_t value = 1; value < seen.size(); ++value) seen[value] += has[value] ? 1 : 0;
    if (count > 2) ++seen[0];  // which so counts the masks with several labels
  });
  cluster.sum(seen);
  if (seen[0] == 0 && seen[1] > 0 && seen[255] > 0)
    dataset.warnings.push_back(concat(manifest.string(), ": ", counted(seen[1], "mask"),
                                      " have only the label 1, and ", seen[255],
                                      " only 255; they are trained as two labels"));
  dataset.labels = {{"background", 0}};
  for (int value = 1; value <= max_label_value; ++value) {
    if (seen[value] > 0) dataset.labels.push_back({concat("label ", value), value});
  }
  require<SharedError>(dataset.labels.size() <= max_classes, manifest.string(), ": its masks have ",
                       dataset.labels.size() - 1, " labels, and the limit is ", max_classes - 1,
                       "; check that the mask column names masks");
}

/// A manifest's single image column may name files of several channels.
void count_channels(Cluster& cluster, Dataset& dataset) {
  const std::vector<int> count = cluster.from_root([&] {
    for (const CaseFiles& files : dataset.cases) {
      if (files.images.size() > 1) return std::vector{static_cast<int>(files.images.size())};
      try {
        return std::vector{static_cast<int>(read_scan(files.images.front()).channels.size())};
      } catch (const Error&) {
        cluster.progress();  // it is reported later, with the rest
      }
    }
    return std::vector{1};
  });
  dataset.channels.resize(count.front());
}

}  // namespace

Dataset read_dataset(Cluster& cluster, const DatasetOptions& options) {
  const bool from_manifest = is_manifest(options.path);
  const bool is_description = options.path.extension() == ".json";
  const Path folder = from_manifest || is_description ? options.path.parent_path() : options.path;
  Path description = is_description ? options.path : options.description;
  if (description.empty() && !from_manifest) description = folder / "dataset.json";
  Dataset dataset;
  dataset.splits_file = cluster.from_root([&] {
    require(std::filesystem::exists(options.path), options.path.string(),
            ": there is no such folder or file; check the path");
    require(description != folder / "dataset.json" || std::filesystem::exists(description),
            options.path.string(),
            ": has no dataset.json; give a Decathlon or nnU-Net folder, or a manifest that ends in "
            ".csv or .tsv");
    const Path splits = folder / "splits_final.json";
    return std::filesystem::exists(splits) ? splits.string() : "";
  });
  if (from_manifest && !dataset.splits_file.empty())
    dataset.warnings.push_back(
        std::exchange(dataset.splits_file, {}).string() +
        ": is not used, since a manifest gives folds in a column named fold");
  if (!description.empty())
    read_shared(cluster, description,
                [&](const std::string& text) { parse_description(text, description, dataset); });
  if (!dataset.splits_file.empty())
    read_shared(cluster, dataset.splits_file, [&](const std::string& text) {
      dataset.splits = parse_splits(text, dataset.splits_file);
    });
  if (!options.channels.empty()) dataset.channels = options.channels;

  if (from_manifest) {
    dataset.cases.clear();
    dataset.records.reset();
    read_shared(cluster, options.path, [&](const std::string& text) {
      parse_manifest(text, options.path, ManifestUse::packing, dataset);
    });
    if (dataset.channels.empty()) count_channels(cluster, dataset);
    if (!dataset.classifies && dataset.labels.empty())
      discover_labels(cluster, options.path, dataset);
  } else if (dataset.records) {
    list_records(cluster, folder, dataset);
  } else {
    find_in_folder(cluster, folder, dataset);
  }
  if (dataset.classifies) cluster.together([&] { list_classes(options.path, dataset); });
  return dataset;
}

}  // namespace voxtrain
