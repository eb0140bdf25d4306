#include "voxtrain/dataset/dataset_json.hpp"

#include <cmath>
#include <set>

#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/drawn_labels.hpp"
#include "voxtrain/cases/read_json.hpp"
#include "voxtrain/cases/structure_names.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/graph/tensor.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

std::set<Json> short_entries() {
  return {"channel_names",      "modality",    "labels",       "regions_class_order",
          "tfrecords",          "file_ending", "structures",   "optional_structures",
          "undrawn_structures", "label_map",   "labels_drawn", "structure_tags"};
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
  for (const Json& name : as_list(json.value("undrawn_structures", Json::array())))
    labelling.undrawn_structures.push_back(label_named(name, "undrawn_structures"));
  for (const Json& cell : as_list(json.value("labels_drawn", Json::array()))) {
    for (const std::string& name : parse_labels_drawn(cell))
      labelling.labels_drawn.push_back(label_named(name, "labels_drawn"));
  }
  const Json tags = json.value("structure_tags", Json::object());
  require(tags.is_object(),
          R"(its "structure_tags" must be like {"tumour": {"type": "GTV", "colour": "#ff0000"}})");
  for (const auto& [name, entry] : tags.items())
    labelling.structure_tags[label_named(name, "structure_tags")] =
        structure_tags_from(entry, name);
}

/// A name that is no label so far becomes one. A label whose value goes elsewhere, and that gets
/// no other, is one no longer.
void add_label_map(const Json& json, std::map<int, std::string>& names, Labelling& labelling) {
  const Json entries = json.value("label_map", Json::object());
  require(entries.is_object(),
          R"(its "label_map" must be like {"5": "kidney", "7": "background"})");
  const auto value_named = [&](const std::string& name) -> std::optional<int> {
    if (plain_name(name) == "background") return 0;
    if (name == "ignore") return labelling.ignored;
    for (const auto& [value, known] : names) {
      if (plain_name(known) == plain_name(name) || parse_number(name) == value) return value;
    }
    return std::nullopt;
  };
  std::map<int, std::string> wanted;
  for (const auto& [key, entry] : entries.items()) {
    const std::optional<int> from =
        parse_number(trimmed(key)) ? label_value("label_map", key) : value_named(trimmed(key));
    require(
        from && (entry.is_string() || entry.is_number()), R"(it has ")", key,
        R"(" under "label_map"; give a mask's value, and the name of the label that it becomes)");
    wanted[from.value_or(0)] = entry.is_string() ? trimmed(entry.get<std::string>()) : entry.dump();
  }
  std::set<int> kept{0};
  for (const auto& [from, name] : wanted) kept.insert(value_named(name).value_or(0));
  if (labelling.regions.empty())
    std::erase_if(names, [&](const auto& entry) {
      return wanted.contains(entry.first) && !kept.contains(entry.first);
    });
  for (const auto& [from, name] : wanted) {
    if (!value_named(name)) {
      require(labelling.regions.empty() && name != "ignore" && !name.empty() && !parse_number(name),
              R"(its "label_map" has ")", name,
              R"(", which is no label of one value; add it under "labels")");
      int value = from;
      while (names.contains(value) || value == labelling.ignored)
        value = value % max_label_value + 1;
      names[value] = name;
    }
    labelling.label_map[from] = value_named(name).value_or(0);
  }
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
  add_label_map(json, names, labelling);
  for (const auto& [value, name] : names) labelling.labels.push_back({name, value});
  require(names.size() >= 2 && std::max(names.size(), labelling.regions.size()) <= max_classes,
          "it has ", std::max(names.size() - 1, labelling.regions.size()),
          " labels beside the background; give from 1 to ", max_classes - 1);
  require(!names.contains(labelling.ignored.value_or(-1)),
          "its ignore label has the value of another; give it its own");
  add_structures(json, labelling);
  return labelling;
}

}  // namespace

void read_description(const Path& file, Dataset& dataset, bool needs_channels) {
  const std::string text = read_as_utf8(file);
  read_json(text, file, short_entries(), [&](const Json& json) {
    require(json.is_object(), "it must be a JSON object with channels and labels");
    if (needs_channels || json.contains("channel_names") || json.contains("modality"))
      dataset.channels = channels_from(json);
    dataset.file_ending = json.value("file_ending", "");
    if (json.contains("tfrecords")) dataset.records = record_layout_from(json.at("tfrecords"));
    const bool has_classes = dataset.records && !dataset.records->class_feature.empty();
    if (has_classes) dataset.task = tasks::Classification();
    if (!has_classes || json.contains("labels")) dataset.labelling = labelling_from(json);
    dataset.cases = listed_cases(text, file, dataset.doubts);
  });
}

Labelling read_labelling(const Path& description) {
  Labelling labelling;
  read_json(read_as_utf8(description), description, short_entries(),
            [&](const Json& json) { labelling = labelling_from(json); });
  return labelling;
}

}  // namespace voxtrain
