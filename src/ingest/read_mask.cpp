// From a file's numbers to the values of labels.
#include <algorithm>
#include <cmath>
#include <set>

#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {
namespace {

using Values = Volume<std::uint16_t>;

Values whole_numbers(const Volume<float>& stored, const VoxelCoding& coding, const Path& file) {
  // Scaled integers come back a little off.
  static constexpr float slack = 0.1F;
  const auto nearest = [](float value) {
    return static_cast<int>(std::min(value > 0 ? value + slack : 0, 1.0F * max_label_value));
  };
  const auto is_bad = [&](float value) {
    return !(std::abs(value - static_cast<float>(nearest(value))) <= slack);
  };
  if (std::ranges::count_if(stored.values, is_bad) > 0) {
    const float bad = *std::ranges::find_if(stored.values, is_bad);
    std::string remedy = bad > 0 && bad < max_label_value ? "resample masks by nearest neighbour"
                                                          : "check that it is a mask, not an image";
    if ((coding.slope != 1 || coding.intercept != 0) && (bad < 0 || coding.slope >= 0.1))
      remedy = concat("save it without its header's scl_slope of ", coding.slope,
                      " and scl_inter of ", coding.intercept);
    fail(file.string(), ": is a mask with the value ", bad,
         "; labels must be whole numbers from 0 to ", max_label_value, ", so ", remedy);
  }
  Values values(stored.extent);
  std::ranges::transform(stored.values, values.values.begin(), nearest);
  return values;
}

std::optional<int> value_named(const std::string& name, const Labelling& labelling) {
  if (plain_name(name) == "ignore") return labelling.ignored;
  for (const bool exactly : {true, false}) {
    for (const LabelPlan& label : labelling.labels) {
      if (exactly ? label.name == name : plain_name(label.name) == plain_name(name))
        return label.value;
    }
  }
  return std::nullopt;
}

/// Slicer numbers segments in the order in which they were drawn, and anew in each layer.
void paint_segments(Mask& mask, const Scan& scan, const Labelling& labelling) {
  const Segment nameless{"(no name)"};
  std::map<int, const Segment*> owners;
  mask.values = Values(scan.grid.extent);
  for (int channel = 0; channel < std::ssize(scan.channels); ++channel) {
    const Values layer = whole_numbers(scan.channels[channel], scan.coding, mask.file);
    std::vector<const Segment*> segment_at(max_label_value + 1);
    for (const Segment& segment : scan.segments) {
      if (segment.channel == channel && segment.value > 0 && segment.value <= max_label_value)
        segment_at[segment.value] = &segment;
    }
    std::vector<int> painted(max_label_value + 1, -1);
    const auto choose_value = [&](int stored) {
      const Segment* segment = segment_at[stored];
      if (segment == nullptr) segment = &nameless;
      const std::optional<int> named = value_named(segment->name, labelling);
      if (!named && segment != &nameless) mask.unnamed.push_back(*segment);
      const int value = named.value_or(stored);
      const Segment* owner = owners.emplace(value, segment).first->second;
      require(plain_name(owner->name) == plain_name(segment->name), mask.file.string(),
              ": its segments \"", owner->name, "\" and \"", segment->name,
              "\" would both be label ", value,
              "; give a dataset.json whose labels have these names");
      return value;
    };
    for (std::size_t i = 0; i < layer.values.size(); ++i) {
      const int stored = layer.values[i];
      if (stored == 0) continue;
      if (painted[stored] < 0) painted[stored] = choose_value(stored);
      std::uint16_t& voxel = mask.values.values[i];
      if (voxel != 0 && voxel != painted[stored])
        fail(mask.file.string(), ": its segments for labels ", voxel, " and ", painted[stored],
             " overlap; a voxel has one label, so subtract one from the other");
      voxel = painted[stored];
    }
  }
  if (mask.unnamed.empty() || mask.unnamed.size() == owners.size()) return;
  for (const Segment& segment : mask.unnamed)
    mask.warnings.push_back(concat(mask.file.string(), ": no label is named \"", segment.name,
                                   "\", so that segment keeps its value, ", segment.value));
}

}  // namespace

Mask mask_from(Scan scan, const Path& file, const Labelling& labelling) {
  Mask mask{file, scan.space, scan.grid, {}, {}, scan.description, std::move(scan.warnings)};
  if (!scan.segments.empty()) {
    paint_segments(mask, scan, labelling);
    return mask;
  }
  require(scan.channels.size() == 1, file.string(), ": is a mask with ", scan.channels.size(),
          " channels; merge them into one volume of label values");
  mask.values = whole_numbers(scan.channels.front(), scan.coding, file);
  return mask;
}

Mask read_mask(const Path& file, const Labelling& labelling) {
  return mask_from(read_placed(file), file, labelling);
}

Volume<Label> label_indices(const Mask& mask, const Labelling& labelling) {
  constexpr int undeclared = -1;
  std::vector<std::int16_t> index_of(max_label_value + 1, undeclared);
  for (std::size_t index = 0; index < labelling.labels.size(); ++index)
    index_of[labelling.labels[index].value] = static_cast<std::int16_t>(index);
  if (labelling.ignored) index_of[*labelling.ignored] = ignored_label;
  const std::vector<std::uint16_t>& values = mask.values.values;
  Volume<Label> indices(mask.values.extent);
  std::ranges::transform(values, indices.values.begin(), [&](std::uint16_t value) {
    if (index_of[value] == undeclared) {
      fail(mask.file.string(), ": has the undeclared label ", value, " in ",
           counted(std::ranges::count(values, value), "voxel"),
           "; add it to dataset.json, or correct the mask");
    }
    return static_cast<Label>(index_of[value]);
  });
  return indices;
}

void SegmentValues::add(const std::string& case_name, const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) {
    if (plain_name(segment.name).starts_with("segment ")) continue;  // Slicer's own, for any
    cases_.push_back(case_name);
    names_.push_back(plain_name(segment.name));
    values_.push_back(segment.value);
  }
}

std::map<std::string, std::string> SegmentValues::conflicts(Cluster& cluster) const {
  const std::vector<std::string> cases = cluster.gather(cases_);
  const std::vector<std::string> names = cluster.gather(names_);
  const std::vector<int> values = cluster.gather(values_);
  std::map<std::string, std::map<int, int>> counts;
  for (std::size_t i = 0; i < cases.size(); ++i) ++counts[names[i]][values[i]];
  std::map<std::string, std::string> found;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const int usual =
        std::ranges::max_element(counts[names[i]], {}, &std::pair<const int, int>::second)->first;
    if (values[i] != usual)
      found.emplace(cases[i],
                    concat(cases[i], ": its segment \"", names[i], "\" has the value ", values[i],
                           ", and in other masks ", usual,
                           "; give a dataset.json whose labels have the segments' names"));
  }
  return found;
}

}  // namespace voxtrain
