#include "voxtrain/dataset/dataset_json.hpp"

#include <cmath>
#include <set>

#include "voxtrain/base/host.hpp"
#include "voxtrain/base/table.hpp"
#include "voxtrain/dataset/layout.hpp"
#include "voxtrain/dataset/structure_names.hpp"
#include "voxtrain/dataset/tfrecords.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/graph/tensor.hpp"
#include "voxtrain/image/voxel_types.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/plan/structure_tags_json.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {
namespace {

/// Keeping keys in order takes time in proportion to the square of their number, so the long lists
/// of cases are read apart, as this.
using UnorderedJson = nlohmann::json;

/// Calls `read(json)`, and puts the file's name before any complaint. Of an object's entries,
/// `json` has only the short ones that we read.
template <class Read>
void read_json(const std::string& text, const Path& file, const Read& read) {
  static constexpr int deepest = 32;
  static constexpr int most_entries = 10'000;
  const std::set<Json> wanted{
      "channel_names", "modality", "labels",     "regions_class_order", "tfrecords",
      "file_ending",   "spacing",  "structures", "optional_structures", "structure_tags"};
  bool is_wanted = true;
  int entries = 0;
  try {
    read(Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& value) {
      require(depth <= deepest, "it is nested over ", deepest, " deep; remove what is not needed");
      const bool is_key = event == Json::parse_event_t::key;
      if (depth == 1 && is_key) is_wanted = wanted.contains(value);
      if (is_wanted && (is_key || event == Json::parse_event_t::object_start))
        require(++entries <= most_entries, "it has over ", most_entries,
                " channels, labels or folds; remove what is not needed");
      return is_wanted || depth != 1 || !is_key;
    }));
  } catch (const Json::exception& error) {
    const std::string cause = error.what();
    fail(file.string(), ": ", abridged(cause.substr(cause.find("] ") + 2), 500),
         "; correct the file");
  } catch (const Error& error) {
    fail(file.string(), ": ", abridged(error.what(), 1000));
  }
}

std::vector<std::string> channels_from(const Json& json) {
  const Json names = json.value("channel_names", json.value("modality", Json()));
  require(names.is_object() && !names.empty(),
          R"(it names no channels; add "channel_names": {"0": "CT"} or the like)");
  require(names.size() <= max_channels, "it names ", names.size(), " channels; give at most ",
          max_channels);
  std::vector<std::string> channels(names.size());
  std::set<std::int64_t> seen;
  // Keys that are not numbers mean nothing to nnU-Net either.
  const bool has_numbers = std::ranges::any_of(
      names.get_ref<const Json::object_t&>(),
      [](const auto& entry) { return parse_integer(trimmed(entry.first)).has_value(); });
  const int first = names.contains("0") || !names.contains("1") ? 0 : 1;
  for (const auto& [key, name] : names.items()) {
    const std::int64_t channel =
        has_numbers ? parse_integer(trimmed(key)).value_or(-1) - first : std::ssize(seen);
    require(channel >= 0 && channel < std::ssize(channels) && seen.insert(channel).second,
            "it has a channel \"", key, "\"; number the channels from 0, without gaps");
    channels[channel] = trimmed(name.get<std::string>());
  }
  return channels;
}

int label_value(const std::string& name, const Json& entry) {
  const std::string text = entry.is_string() ? trimmed(entry.get<std::string>()) : entry.dump();
  const double value = parse_number(text).value_or(-1);
  require(value >= 0 && value <= max_label_value && value == std::floor(value), "label \"", name,
          "\" has the value ", text, "; give it a whole number from 0 to ", max_label_value);
  return static_cast<int>(value);
}

/// The Decathlon maps values to names, and nnU-Net names to a value or to several.
RegionPlan entry_from(const std::string& key, const Json& entry) {
  if (entry.is_string() && parse_integer(trimmed(key)))
    return {trimmed(entry.get<std::string>()), {label_value(entry, key)}};
  RegionPlan region{trimmed(key)};
  for (const Json& value : entry.is_array() ? entry : Json::array({entry}))
    region.values.push_back(label_value(key, value));
  require(!region.values.empty(), "label \"", key, "\" has no value; give it one");
  return region;
}

/// In the file's order, which is the order in which they are painted.
std::vector<RegionPlan> regions_from(std::vector<RegionPlan> entries, const Json& order) {
  std::erase_if(entries, [](const RegionPlan& entry) { return entry.values == std::vector{0}; });
  require(order.is_array() && order.size() == entries.size(), "it has ",
          counted(std::ssize(entries), "region"),
          R"(; add "regions_class_order", with the value that a prediction is to give each)");
  for (std::size_t i = 0; i < entries.size(); ++i)
    entries[i].painted = label_value("regions_class_order", order[i]);
  return entries;
}

void add_structures(const Json& json, Labelling& labelling) {
  const std::vector<RegionPlan> targets = paintable(labelling);
  const auto label_named = [&](const std::string& name, const char* key) {
    const std::vector<std::size_t> found = targets_of(trimmed(name), targets, {});
    require(found.size() == 1, "it has \"", name, "\" under \"", key,
            R"(", but not under "labels"; use the same names in both)");
    return targets[found.front()].name;
  };
  const auto as_list = [](const Json& entry) {
    return entry.is_array() ? entry : Json::array({entry});
  };
  const Json structures = json.value("structures", Json::object());
  require(structures.is_object(), R"(its "structures" must be like {"tumour": ["GTV*", "Mass"]})");
  for (const auto& [name, patterns] : structures.items()) {
    for (const Json& pattern : as_list(patterns))
      labelling.structures[label_named(name, "structures")].push_back(
          trimmed(pattern.get<std::string>()));
  }
  for (const Json& name : as_list(json.value("optional_structures", Json::array())))
    labelling.optional_structures.push_back(label_named(name, "optional_structures"));
  const Json tags = json.value("structure_tags", Json::object());
  require(tags.is_object(),
          R"(its "structure_tags" must be like {"tumour": {"type": "GTV", "colour": "#ff0000"}})");
  for (const auto& [name, entry] : tags.items())
    labelling.structure_tags[label_named(name, "structure_tags")] =
        structure_tags_from(entry, name);
}

Labelling labelling_from(const Json& json) {
  const Json listed = json.value("labels", Json());
  require(listed.is_object(),
          R"(it names no labels; add "labels": {"background": 0, "tumour": 1} or the like)");
  Labelling labelling;
  std::vector<RegionPlan> entries;
  for (const auto& [key, value] : listed.items()) {
    RegionPlan entry = entry_from(key, value);
    if (entry.name != "ignore") {
      entries.push_back(std::move(entry));
      continue;
    }
    require(entry.values.size() == 1, "its ignore label has several values; give it one");
    labelling.ignored = entry.values.front();
  }
  const bool has_regions =
      std::ranges::any_of(entries, [](const RegionPlan& entry) { return entry.values.size() > 1; });
  if (has_regions)
    labelling.regions = regions_from(entries, json.value("regions_class_order", Json()));

  std::map<int, std::string> names;
  for (const RegionPlan& entry : entries) {
    if (entry.values.size() > 1) continue;
    const auto [first, is_new] = names.emplace(entry.values.front(), entry.name);
    require(is_new || has_regions, "labels \"", first->second, "\" and \"", entry.name,
            "\" have the same value; give each its own");
  }
  names.emplace(0, "background");
  for (const RegionPlan& region : labelling.regions) {
    for (const int value : region.values) names.emplace(value, concat(value));
    names.emplace(region.painted, concat(region.painted));
  }
  for (const auto& [value, name] : names) labelling.labels.push_back({name, value});
  require(names.size() >= 2 && std::max(names.size(), labelling.regions.size()) <= max_classes,
          "it has ", std::max(names.size() - 1, labelling.regions.size()),
          " labels beside the background; give from 1 to ", max_classes - 1);
  require(!names.contains(labelling.ignored.value_or(-1)),
          "its ignore label has the value of another; give it its own");
  add_structures(json, labelling);
  return labelling;
}

/// nnU-Net lets a path start with a variable, as in $nnUNet_raw/x or ${nnUNet_raw}/x.
std::string expanded(const std::string& path) {
  if (!path.starts_with('$')) return path;
  const std::size_t end = std::min(path.find_first_of("/\\"), path.size());
  std::string name = path.substr(1, end - 1);
  std::erase_if(name, [](char letter) { return letter == '{' || letter == '}'; });
  const auto value = environment(name.c_str());
  if (!value) fail("the path ", path, " needs the variable ", name, "; set it");
  return *value + path.substr(end);
}

Path path_in(const UnorderedJson& entry, const Path& folder) {
  return path_from(expanded(entry.get<std::string>()), folder);
}

/// An entry of the Decathlon's list, to which MONAI may add a fold.
CaseFiles listed_case(const UnorderedJson& entry, const Path& folder) {
  CaseFiles files{.mask = path_in(entry.at("label"), folder)};
  for (const UnorderedJson& image : entry.at("image"))
    files.images.push_back(path_in(image, folder));  // one, or a list
  const Path& named =
      entry.at("image").is_array() || files.images.empty() ? files.mask : files.images.front();
  files.name = case_stem(named).value_or(named.stem().string());
  if (const UnorderedJson given = entry.value("fold", UnorderedJson()); !given.is_null()) {
    const std::string text = given.is_string() ? trimmed(given.get<std::string>()) : given.dump();
    const double fold = parse_number(text).value_or(max_folds);
    require(fold < max_folds && fold == std::floor(fold), "the fold of ", files.name, " is ", text,
            "; give a whole number from 0 to ", max_folds - 1);
    if (fold >= 0) files.fold = static_cast<int>(fold);
  }
  return files;
}

/// MONAI's second list is the one fold, unless the first has folds of its own.
void add_validation(const UnorderedJson& listed, const Path& file, std::vector<CaseFiles>& cases,
                    Doubts& doubts) {
  if (!listed.is_array() || listed.empty() || cases.empty()) return;
  const auto has_mask = [](const UnorderedJson& entry) { return entry.contains("label"); };
  std::set<std::string> names;
  for (const CaseFiles& files : cases) names.insert(files.name);
  std::vector<CaseFiles> held_out;
  for (const UnorderedJson& entry : listed) {
    if (has_mask(entry)) held_out.push_back(listed_case(entry, file.parent_path()));
  }
  const char* obstacle = nullptr;
  if (held_out.size() < listed.size()) obstacle = "some of its cases have no label";
  if (std::ranges::any_of(cases, [](const CaseFiles& files) { return files.fold.has_value(); }))
    obstacle = R"("training" has folds of its own)";
  if (std::ranges::any_of(held_out,
                          [&](const CaseFiles& files) { return names.contains(files.name); }))
    obstacle = R"(some of its cases are under "training" too)";
  if (obstacle != nullptr) {
    doubts.push_back(
        doubt_about(file, Doubt::folds, R"(its list "validation" is not used, since )", obstacle));
    return;
  }
  for (CaseFiles& files : held_out) cases.emplace_back(std::move(files)).fold = 0;
}

/// The Decathlon lists its cases, and so may nnU-Net, under another key.
std::vector<CaseFiles> listed_cases(const UnorderedJson& json, const Path& file, Doubts& doubts) {
  const auto path_of = [&](const UnorderedJson& entry) {
    return path_in(entry, file.parent_path());
  };
  std::vector<CaseFiles> cases;
  // To nnU-Net's second version, which has these keys, such a list is a leftover.
  const bool is_second =
      json.contains("file_ending") || json.value("dataset", UnorderedJson()).is_object();
  for (const UnorderedJson& entry :
       is_second ? UnorderedJson::array() : json.value("training", UnorderedJson::array()))
    cases.push_back(listed_case(entry, file.parent_path()));
  add_validation(json.value("validation", UnorderedJson()), file, cases, doubts);
  if (const auto by_name = json.find("dataset"); by_name != json.end() && by_name->is_object()) {
    for (const auto& [name, entry] : by_name->items()) {
      cases.push_back({name, {}, path_of(entry.at("label"))});
      for (const UnorderedJson& image : entry.at("images"))
        cases.back().images.push_back(path_of(image));
    }
  }
  std::ranges::stable_sort(cases, {}, &CaseFiles::name);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::string& name = cases[i].name;
    require(i == 0 || name != cases[i - 1].name, "it lists case ", name,
            " twice; remove or rename one");
    require(is_case_name(name) && !cases[i].images.empty(), "case \"", name,
            "\" needs a name without '/', and an image");
  }
  return cases;
}

/// The name of a feature, or a list of numbers or of such names.
std::vector<RecordLayout::Number> numbers_from(const Json& json) {
  std::vector<RecordLayout::Number> numbers;
  for (const Json& entry : json.is_array() ? json : Json::array({json})) {
    if (!entry.is_null())
      numbers.push_back(entry.is_string() ? RecordLayout::Number(entry.get<std::string>())
                                          : entry.get<double>());
  }
  return numbers;
}

RecordLayout layout_from(const Json& json) {
  const std::vector<std::string> keys{"files",     "image", "image_type", "mask",
                                      "mask_type", "class", "shape",      "spacing",
                                      "axes",      "case",  "group"};
  for (const auto& [key, value] : json.items()) {
    require(std::ranges::count(keys, key) > 0, R"("tfrecords" has the unknown key ")", key,
            "\"; did you mean \"", nearest_word(key, keys).value_or("image"), "\"?");
  }
  const RecordLayout layout{.files = json.value("files", "*.tfrec*"),
                            .image = {json.at("image"), json.value("image_type", "")},
                            .mask = {json.value("mask", ""), json.value("mask_type", "")},
                            .class_feature = json.value("class", ""),
                            .case_feature = json.value("case", ""),
                            .group_feature = json.value("group", ""),
                            .shape = numbers_from(json.value("shape", Json())),
                            .spacing = numbers_from(json.value("spacing", Json::array())),
                            .axes = json.value("axes", "zyx")};
  require(layout.mask.feature.empty() != layout.class_feature.empty(),
          R"("tfrecords" must name either a "mask" or a "class" feature)");
  require(std::ranges::is_permutation(layout.axes, std::string_view("zyx")),
          R"("axes" must be an order of z, y and x, such as "zyx")");
  for (const std::string& type : {layout.image.type, layout.mask.type})
    require(type.empty() || voxel_type_named(type) != nullptr, '"', type,
            "\" is not a voxel type; give uint8, int16, float32 or the like");
  return layout;
}

}  // namespace

std::string read_description(const Path& file) {
  return as_utf8(read_text(file, max_description_bytes), file);
}

void parse_description(const std::string& text, const Path& file, Dataset& dataset) {
  read_json(text, file, [&](const Json& json) {
    require(json.is_object(), "it must be a JSON object with channels and labels");
    dataset.channels = channels_from(json);
    dataset.file_ending = json.value("file_ending", "");
    bool needs_labels = true;
    if (json.contains("tfrecords")) {
      dataset.records = std::make_shared<RecordLayout>(layout_from(json.at("tfrecords")));
      needs_labels = dataset.records->class_feature.empty();
      if (!needs_labels) dataset.task = tasks::Classification();
    }
    if (needs_labels || json.contains("labels"))
      static_cast<Labelling&>(dataset) = labelling_from(json);
    dataset.cases = listed_cases(UnorderedJson::parse(text), file, dataset.doubts);
  });
}

Labelling read_labelling(const Path& description) {
  Labelling labelling;
  read_json(read_description(description), description,
            [&](const Json& json) { labelling = labelling_from(json); });
  return labelling;
}

std::vector<FoldSplit> parse_splits(const std::string& text, const Path& file) {
  std::vector<FoldSplit> splits;
  read_json(text, file, [&](const Json& json) {
    require(json.is_array() && !json.empty() && json.size() <= max_folds,
            "it must be a list of from 1 to ", max_folds,
            R"( folds, each {"train": [...], "val": [...]})");
    for (const Json& fold : json) splits.push_back({fold.at("train"), fold.at("val")});
  });
  return splits;
}

Spacing parse_spacing(const std::string& text, const Path& file) {
  Spacing spacing{};
  read_json(text, file, [&](const Json& json) { spacing = json.at("spacing"); });
  return spacing;
}

}  // namespace voxtrain
