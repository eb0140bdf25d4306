#include "voxtrain/dataset/dataset.hpp"

#include <fnmatch.h>

#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/read_json.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/dataset/case_names.hpp"
#include "voxtrain/dataset/dataset_json.hpp"
#include "voxtrain/dataset/find_scans.hpp"
#include "voxtrain/dataset/folders.hpp"
#include "voxtrain/dataset/manifest.hpp"
#include "voxtrain/store/records.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

std::vector<FoldSplit> read_splits(const Path& file) {
  std::vector<FoldSplit> splits;
  read_json(read_as_utf8(file), file, {}, [&](const Json& json) {
    require(json.is_array() && !json.empty() && json.size() <= max_folds,
            "it must be a list of from 1 to ", max_folds,
            R"( folds, each {"train": [...], "val": [...]})");
    for (const Json& fold : json) splits.push_back({fold.at("train"), fold.at("val")});
  });
  return splits;
}

/// What dataset.json and splits_final.json say, where there are any.
Dataset described(const DatasetOptions& options, const Path& folder) {
  const bool from_manifest = is_manifest(options.path);
  const Path usual = folder / "dataset.json";
  Path description = options.path.extension() == ".json" ? options.path : options.description;
  if (description.empty() && !from_manifest &&
      (!options.is_unlabelled || std::filesystem::exists(usual)))
    description = usual;
  require(description != usual || std::filesystem::exists(usual), options.path.string(),
          ": has no dataset.json; give a Decathlon or nnU-Net folder, or a manifest that ends in "
          ".csv, .tsv or .xlsx; or --unlabelled for scans alone");
  Dataset dataset;
  const Path splits = folder / "splits_final.json";
  const bool has_splits = std::filesystem::exists(splits);
  if (has_splits && from_manifest)
    dataset.doubts.push_back(doubt_about(
        splits, Doubt::folds, "is not used, since a manifest gives folds in a column named fold"));
  if (!description.empty()) read_description(description, dataset, !from_manifest);
  if (has_splits && !from_manifest) {
    dataset.splits_file = splits;
    dataset.splits = read_splits(splits);
  }
  return dataset;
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

void list_manifest(const DatasetOptions& options, const Reading& reading, Dataset& dataset,
                   const KeepAlive& keep_alive) {
  dataset.cases.clear();
  dataset.records.reset();
  std::vector<std::string> sheets;
  const std::string text = read_table_text(options.path, &sheets);
  if (sheets.size() > 1)
    tell({doubt_about(options.path, Doubt::columns, "only its first sheet, ", sheets.front(),
                      ", is read, and not ", some_of({sheets.begin() + 1, sheets.end()}))});
  parse_manifest(text, options.path,
                 options.is_unlabelled ? ManifestUse::pretraining : ManifestUse::packing, dataset,
                 reading, keep_alive);
}

std::vector<Path> files_matching(const Path& pattern) {
  std::vector<Path> files = list_folder(pattern.parent_path());
  std::erase_if(files, [&](const Path& file) {
    return ::fnmatch(pattern.filename().c_str(), file.filename().c_str(), 0) != 0;
  });
  require(!files.empty(), pattern.string(),
          R"(: matches no file; correct "files" under "tfrecords" in dataset.json)");
  return files;
}

/// A manifest's single image column may name files of several channels. Some pictures of a set in
/// colour may be grey, so a few from all over it are looked at.
std::size_t count_channels(const std::vector<CaseFiles>& cases, const Reading& reading,
                           const KeepAlive& keep_alive) {
  std::size_t most = 1;
  for (std::size_t i = 0; i < cases.size() && most == 1;) {
    const std::vector<Path>& images = cases[i++].images;
    if (images.size() > 1) return images.size();
    try {
      const Scan scan = read_placed(images.front(), reading);
      most = scan.channels.size();
      if (!scan.is_picture) break;
      i += cases.size() / 32;
    } catch (const Error&) {
      keep_alive();  // it is reported later, with the rest
    }
  }
  return most;
}

}  // namespace

Dataset list_dataset(const DatasetOptions& options, const Reading& reading,
                     const KeepAlive& keep_alive) {
  const Path& path = options.path;
  require<UsageError>(is_manifest(path) || reading.columns.empty(), "--column: ", path.string(),
                      " is no manifest; leave it out");
  require(std::filesystem::exists(path), path.string(),
          ": there is no such folder or file; check the path");
  const Path folder = is_manifest(path) || path.extension() == ".json" ? path.parent_path() : path;
  Dataset dataset = described(options, folder);
  if (!options.channels.empty()) dataset.channels = options.channels;
  if (options.plan != nullptr) adopt_channels(path, *options.plan, dataset);

  if (is_manifest(path)) {
    list_manifest(options, reading, dataset, keep_alive);
  } else if (dataset.records) {
    dataset.cases.clear();
    dataset.records->files = std::filesystem::absolute(path_from(dataset.records->files, folder));
    dataset.record_files = files_matching(dataset.records->files);
  } else if (options.is_unlabelled) {
    const Path inner = folder / "imagesTr";
    dataset.cases = find_scans(std::filesystem::is_directory(inner) ? inner : folder,
                               static_cast<int>(dataset.channels.size()), dataset.doubts);
  } else {
    find_training_cases(folder, dataset);
  }
  if (dataset.channels.empty())
    dataset.channels.resize(count_channels(dataset.cases, reading, keep_alive));
  if (options.is_unlabelled) dataset.task = tasks::Restoration();
  return dataset;
}

void doubt_leaks(Dataset& dataset) {
  std::set<std::string> groups;
  std::set<Path> images;
  for (const CaseFiles& files : dataset.test_cases) {
    groups.insert(plain_name(files.group));
    images.insert(files.images.front());
  }
  groups.erase("");
  std::vector<std::string> leaking;
  for (const CaseFiles& files : dataset.cases) {
    if (groups.contains(plain_name(files.group)) || images.contains(files.images.front()))
      leaking.push_back(files.name);
  }
  if (!leaking.empty())
    dataset.doubts.push_back(doubt_of(
        leaking, Doubt::leak,
        "share a group or an image with a test case; put all of a patient's cases on one side"));
}

void drop_duplicates(Dataset& dataset, const Path& source) {
  std::map<std::string, int> counts;
  for (const CaseFiles& files : dataset.cases) ++counts[files.name];
  std::erase_if(dataset.cases, [&](const CaseFiles& files) { return counts[files.name] > 1; });
  for (const auto& [name, count] : counts) {
    if (count > 1)
      dataset.problems.push_back(
          concat(name, ": ", source.string(), " has ", count,
                 " cases of this name; remove the duplicates, or give each its own name"));
  }
}

}  // namespace voxtrain
