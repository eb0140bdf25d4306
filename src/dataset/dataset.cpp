#include "voxtrain/dataset/dataset.hpp"

#include "voxtrain/base/log.hpp"
#include "voxtrain/cases/cases.hpp"
#include "voxtrain/dataset/dataset_json.hpp"
#include "voxtrain/dataset/layout.hpp"
#include "voxtrain/dataset/structure_names.hpp"
#include "voxtrain/dataset/tfrecords.hpp"
#include "voxtrain/pack/pack_task.hpp"
#include "workbook.hpp"

namespace voxtrain {
namespace {

/// Every rank parses the text that rank 0 read.
template <class Parse>
void read_shared(Cluster& cluster, const Path& file, const Parse& parse) {
  const std::string text = cluster.from_root(
      [&] { return is_manifest(file) ? read_table_text(file) : read_description(file); });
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
  dataset.doubts = gather_doubts(cluster, cluster.is_root() ? dataset.doubts : Doubts());
}

void adopt_channels(const Path& source, const DataPlan& plan, Dataset& dataset) {
  std::vector<std::string> names;
  for (const ChannelPlan& channel : plan.channels) names.push_back(channel.name);
  const auto agree = [](const std::string& given, const std::string& stored) {
    return given.empty() || plain_name(given) == plain_name(stored) ||
           stored.starts_with("channel ");
  };
  require(dataset.channels.empty() || std::ranges::equal(dataset.channels, names, agree),
          source.string(), ": its channels are ", join(dataset.channels, ", "),
          ", and the store's ", join(names, ", "), "; give the same, in the same order");
  dataset.channels = names;
}

void find_unlabelled(Cluster& cluster, const Path& folder, Dataset& dataset) {
  dataset.cases.clear();
  cluster.on_root([&] {
    const Path inner = folder / "imagesTr";
    dataset.cases = find_scans(std::filesystem::is_directory(inner) ? inner : folder,
                               static_cast<int>(dataset.channels.size()), dataset.doubts);
  });
  dataset.cases = gather_cases(cluster, dataset.cases);
  dataset.doubts = gather_doubts(cluster, cluster.is_root() ? dataset.doubts : Doubts());
}

/// A manifest's single image column may name files of several channels. Some pictures of a set in
/// colour may be grey, so a few from all over it are looked at.
void count_channels(Cluster& cluster, Dataset& dataset, const Reading& reading) {
  const std::vector<std::size_t> count = cluster.from_root([&] {
    std::size_t most = 1;
    for (std::size_t i = 0; i < dataset.cases.size() && most == 1;) {
      const std::vector<Path>& images = dataset.cases[i++].images;
      if (images.size() > 1) return std::vector{images.size()};
      try {
        const Scan scan = read_placed(images.front(), reading);
        most = scan.channels.size();
        if (!scan.is_picture) break;
        i += dataset.cases.size() / 32;
      } catch (const Error&) {
        cluster.progress();  // it is reported later, with the rest
      }
    }
    return std::vector{most};
  });
  dataset.channels.resize(count.front());
}

}  // namespace

Dataset read_dataset(Cluster& cluster, const DatasetOptions& options, const Reading& reading) {
  const bool from_manifest = is_manifest(options.path);
  const bool is_description = options.path.extension() == ".json";
  const Path folder = from_manifest || is_description ? options.path.parent_path() : options.path;
  Path description = is_description ? options.path : options.description;
  const bool is_plain =
      options.is_unlabelled &&
      cluster.from_root([&] {
               return std::vector<int>{std::filesystem::exists(folder / "dataset.json") ? 0 : 1};
             })
              .front() != 0;
  if (description.empty() && !from_manifest && !is_plain) description = folder / "dataset.json";
  require<UsageError>(from_manifest || reading.columns.empty(), "--column: ", options.path.string(),
                      " is no manifest; leave it out");
  Dataset dataset;
  dataset.splits_file = cluster.from_root([&] {
    require(std::filesystem::exists(options.path), options.path.string(),
            ": there is no such folder or file; check the path");
    require(description != folder / "dataset.json" || std::filesystem::exists(description),
            options.path.string(),
            ": has no dataset.json; give a Decathlon or nnU-Net folder, or a manifest that ends in "
            ".csv, .tsv or .xlsx; or --unlabelled for scans alone");
    const Path splits = folder / "splits_final.json";
    return std::filesystem::exists(splits) ? splits.string() : "";
  });
  if (from_manifest && !dataset.splits_file.empty())
    dataset.doubts.push_back(
        doubt_about(std::exchange(dataset.splits_file, {}), Doubt::folds,
                    "is not used, since a manifest gives folds in a column named fold"));
  if (!description.empty())
    read_shared(cluster, description,
                [&](const std::string& text) { parse_description(text, description, dataset); });
  if (!dataset.splits_file.empty())
    read_shared(cluster, dataset.splits_file, [&](const std::string& text) {
      dataset.splits = parse_splits(text, dataset.splits_file);
    });
  if (!options.channels.empty()) dataset.channels = options.channels;
  if (options.plan) cluster.together([&] { adopt_channels(options.path, *options.plan, dataset); });

  if (from_manifest) {
    dataset.cases.clear();
    dataset.records.reset();
    cluster.on_root([&] {
      if (const std::vector<std::string> sheets = sheets_in(options.path); sheets.size() > 1)
        tell({doubt_about(options.path, Doubt::columns, "only its first sheet, ", sheets.front(),
                          ", is read, and not ", some_of({sheets.begin() + 1, sheets.end()}))});
    });
    read_shared(cluster, options.path, [&](const std::string& text) {
      parse_manifest(text, options.path,
                     options.is_unlabelled ? ManifestUse::pretraining : ManifestUse::packing,
                     dataset, reading);
    });
  } else if (dataset.records) {
    list_records(cluster, folder, dataset);
  } else if (options.is_unlabelled) {
    find_unlabelled(cluster, folder, dataset);
  } else {
    find_in_folder(cluster, folder, dataset);
  }
  if (dataset.channels.empty()) count_channels(cluster, dataset, reading);
  if (options.is_unlabelled) dataset.task = tasks::Restoration();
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
