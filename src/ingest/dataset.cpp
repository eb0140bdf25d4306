// dataset.json and splits_final.json.
#include "voxtrain/ingest/dataset.hpp"

#include <algorithm>
#include <set>

#include "layout.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/store/json.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {
namespace {

/// Calls `read(json)`, and puts the file's name before any complaint.
template <class Read>
void read_json(const std::string& text, const Path& file, const Read& read) {
  static constexpr int deepest = 32;
  try {
    read(Json::parse(text, [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
      require(depth <= deepest, "it is nested over ", deepest, " deep");
      return true;
    }));
  } catch (const Json::exception& error) {
    const std::string cause = error.what();
    fail(file.string(), ": ", cause.substr(cause.find("] ") + 2),
         "; correct the file, and save it as UTF-8");
  } catch (const Error& error) {
    fail(file.string(), ": ", error.what());
  }
}

std::vector<std::string> channels_from(const Json& json) {
  const Json names = json.value("channel_names", json.value("modality", Json()));
  require(names.is_object() && !names.empty(),
          R"(it names no channels; add "channel_names": {"0": "CT"} or the like)");
  std::vector<std::string> channels(names.size());
  std::set<std::int64_t> seen;
  for (const auto& [key, name] : names.items()) {
    const std::int64_t channel = parse_integer(key).value_or(-1);
    require(channel >= 0 && channel < std::ssize(channels) && seen.insert(channel).second,
            "it has a channel \"", key, "\"; number the channels from 0, without gaps");
    channels[channel] = name.get<std::string>();
  }
  return channels;
}

/// The Decathlon maps values to names, and nnU-Net names to values.
LabelPlan label_from(const std::string& key, Json entry) {
  if (entry.is_array() && entry.size() == 1) entry = Json(entry.front());
  require(!entry.is_array(), "label \"", key,
          "\" is a region of several values, which voxtrain cannot train; give each value a label "
          "of its own");
  const std::string text = entry.is_string() ? entry.get<std::string>() : entry.dump();
  const bool key_is_value = entry.is_string() && parse_integer(key);
  const std::string& name = key_is_value ? text : key;
  const double value = parse_number(key_is_value ? key : text).value_or(-1);
  require(value >= 0 && value <= max_label_value && value == std::floor(value), "label \"", name,
          "\" has the value ", key_is_value ? key : text, "; give it a whole number from 0 to ",
          max_label_value);
  require(name != "ignore",
          "it has an ignore label, which voxtrain cannot train with; label those voxels");
  return {name, static_cast<int>(value)};
}

std::vector<LabelPlan> labels_from(const Json& json) {
  const Json entries = json.value("labels", Json());
  require(entries.is_object(),
          R"(it names no labels; add "labels": {"background": 0, "tumour": 1} or the like)");
  std::vector<LabelPlan> labels;
  for (const auto& [key, entry] : entries.items()) labels.push_back(label_from(key, entry));
  std::ranges::stable_sort(labels, {}, &LabelPlan::value);
  if (labels.empty() || labels.front().value != 0) labels.insert(labels.begin(), {"background", 0});
  const auto twin = std::ranges::adjacent_find(labels, {}, &LabelPlan::value);
  if (twin != labels.end())
    fail("labels \"", twin[0].name, "\" and \"", twin[1].name,
         "\" have the same value; give each its own");
  require(labels.size() >= 2 && labels.size() <= max_classes, "it has ", labels.size() - 1,
          " labels beside the background; give from 1 to ", max_classes - 1);
  return labels;
}

/// The Decathlon lists its cases, and so may nnU-Net, under another key.
std::vector<CaseFiles> listed_cases(const Json& json, const Path& folder) {
  const auto path_of = [&](const Json& entry) {
    auto text = entry.get<std::string>();
    std::ranges::replace(text, '\\', '/');
    return (folder / text).lexically_normal();
  };
  std::vector<CaseFiles> cases;
  for (const Json& entry : json.value("training", Json::array())) {
    const Path image = path_of(entry.at("image"));
    cases.push_back(
        {nifti_stem(image).value_or(image.stem().string()), {image}, path_of(entry.at("label"))});
  }
  const Json by_name =
      json.value("dataset", Json()).is_object() ? json.at("dataset") : Json::object();
  for (const auto& [name, entry] : by_name.items()) {
    cases.push_back({name, {}, path_of(entry.at("label"))});
    for (const Json& image : entry.at("images")) cases.back().images.push_back(path_of(image));
  }
  std::ranges::stable_sort(cases, {}, &CaseFiles::name);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::string& name = cases[i].name;
    require(i == 0 || name != cases[i - 1].name, "it lists case ", name,
            " twice; remove or rename one");
    require(!name.empty() && name != "." && name.find('/') == std::string::npos &&
                !cases[i].images.empty(),
            "case \"", name, "\" needs a name without '/', and an image");
  }
  return cases;
}

std::vector<FoldSplit> splits_from(const Json& json) {
  require(json.is_array() && !json.empty() && json.size() <= max_folds,
          "it must be a list of from 1 to ", max_folds,
          R"( folds, each {"train": [...], "val": [...]})");
  std::vector<FoldSplit> splits;
  for (const Json& fold : json) splits.push_back({fold.at("train"), fold.at("val")});
  return splits;
}

}  // namespace

Dataset read_dataset(Cluster& cluster, const Path& folder) {
  const Path description_file = folder / "dataset.json";
  const Path splits_file = folder / "splits_final.json";
  std::string description;
  std::string splits;
  cluster.on_root([&] {
    require(std::filesystem::is_directory(folder), folder.string(),
            ": there is no such folder; check the path");
    require(std::filesystem::exists(description_file), folder.string(),
            ": has no dataset.json; give a Decathlon or nnU-Net folder");
    description = read_text(description_file);
    if (std::filesystem::exists(splits_file)) splits = read_text(splits_file) + '\n';
  });
  cluster.share(description);
  cluster.share(splits);

  Dataset dataset;
  cluster.together([&] {
    read_json(description, description_file, [&](const Json& json) {
      require(json.is_object(), "it must be a JSON object with channels and labels");
      dataset.channels = channels_from(json);
      dataset.labels = labels_from(json);
      dataset.cases = listed_cases(json, folder);
    });
    if (!splits.empty())
      read_json(splits, splits_file, [&](const Json& json) { dataset.splits = splits_from(json); });
  });
  // nnU-Net's first version lists its cases without their channel suffixes.
  cluster.on_root([&] {
    const auto is_there = [](const CaseFiles& files) {
      return std::filesystem::exists(files.images.front());
    };
    if (std::ranges::any_of(dataset.cases, is_there)) return;
    dataset.cases.clear();
    pair_files(folder, dataset);
  });
  share_cases(cluster, dataset.cases);
  cluster.share(dataset.problems);
  return dataset;
}

}  // namespace voxtrain
