#include "joint_labels.hpp"

#include <algorithm>
#include <set>

#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/structure_names.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {
namespace {

/// Some of the joint regions. A label without regions is a region of its own.
using RegionSet = std::set<std::size_t>;

std::optional<std::size_t> namesake_of(const RegionPlan& own, std::span<const RegionPlan> joint) {
  const std::vector<std::size_t> found = targets_of(own.name, joint, {});
  if (!found.empty()) return found.front();
  const auto unnamed = std::ranges::find_if(joint, [&](const RegionPlan& region) {
    return region.values == own.values && is_unnamed({region.name, region.painted});
  });
  return unnamed == joint.end() ? std::nullopt : std::optional(unnamed - joint.begin());
}

/// The regions that a value is in, by the `places` that they have among the joint ones.
RegionSet regions_with(int value, std::span<const RegionPlan> regions,
                       const std::vector<std::size_t>& places) {
  RegionSet found;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    if (std::ranges::count(regions[i].values, value) > 0) found.insert(places[i]);
  }
  return found;
}

/// The joint label that is in the `wanted` regions and in no other that is `drawn`; and in the
/// fewest of the rest.
std::optional<std::size_t> label_in(const RegionSet& wanted, const std::vector<std::size_t>& drawn,
                                    std::span<const LabelPlan> labels,
                                    std::span<const RegionPlan> regions) {
  std::optional<std::size_t> best;
  std::int64_t fewest = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto has_it = [&](const RegionPlan& region) {
      return std::ranges::count(region.values, labels[i].value) > 0;
    };
    if (!std::ranges::all_of(drawn, [&](std::size_t place) {
          return has_it(regions[place]) == wanted.contains(place);
        }))
      continue;
    if (const std::int64_t count = std::ranges::count_if(regions, has_it);
        !best || count < fewest) {
      best = i;
      fewest = count;
    }
  }
  return best;
}

/// The joint label for one of a dataset's, if there is any. Without regions, it is its namesake's.
std::optional<std::size_t> joint_label(const Labelling& own, const RegionSet& wanted,
                                       const std::vector<std::size_t>& places,
                                       const Labelling& joint,
                                       std::span<const RegionPlan> regions) {
  if (!own.regions.empty() || wanted.empty() || regions[*wanted.begin()].painted == 0)
    return label_in(wanted, places, joint.labels, regions);
  return joint.index_of(regions[*wanted.begin()].painted);
}

/// A prediction paints each region over those before it.
void check_order(std::span<const RegionPlan> own, const std::vector<std::size_t>& places,
                 const Path& dataset) {
  for (std::size_t later = 0; later < own.size(); ++later) {
    for (std::size_t earlier = 0; earlier < later; ++earlier)
      require(
          places[earlier] < places[later] ||
              std::ranges::count(own[earlier].values, own[later].painted) == 0,
          dataset.string(), ": has its region \"", own[later].name, "\" within \"",
          own[earlier].name,
          R"(", and the other datasets do not; give all the same regions in the same order, and say under "labels_drawn" which each draws)");
  }
}

int free_value(int preferred, const Labelling& joint) {
  int value = preferred;
  while (std::ranges::count(joint.labels, value, &LabelPlan::value) > 0)
    value = value % max_label_value + 1;
  return value;
}

void add_labels_of(const Labelling& own, Labelling& joint) {
  const std::vector<RegionPlan> regions = own.scored();
  std::vector<std::size_t> places;
  for (const RegionPlan& region : regions) {
    places.push_back(namesake_of(region, joint.regions).value_or(joint.regions.size()));
    if (places.back() == joint.regions.size()) joint.regions.push_back({region.name});
    if (const auto tags = own.structure_tags.find(region.name); tags != own.structure_tags.end())
      joint.structure_tags.emplace(joint.regions[places.back()].name, tags->second);
  }
  for (const LabelPlan& label : own.labels) {
    const RegionSet wanted = regions_with(label.value, regions, places);
    const std::size_t index =
        joint_label(own, wanted, places, joint, joint.regions).value_or(joint.labels.size());
    if (index == joint.labels.size()) {
      joint.labels.push_back({label.name, free_value(label.value, joint)});
      for (const std::size_t place : wanted)
        joint.regions[place].values.push_back(joint.labels.back().value);
    }
    for (std::size_t i = 0; i < regions.size(); ++i) {
      int& painted = joint.regions[places[i]].painted;
      if (painted == 0 && regions[i].painted == label.value) painted = joint.labels[index].value;
    }
  }
}

}  // namespace

bool is_unnamed(const LabelPlan& label) { return label.name == concat("label ", label.value); }

Labelling joint_labelling(std::span<const Dataset> parts) {
  Labelling joint{{{"background", 0}}};
  // Those with the most regions first, since they say how the others' labels nest.
  std::vector<Labelling> ordered;
  for (const Dataset& part : parts) ordered.push_back(part.labelling);
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const Labelling& own) { return own.regions.size(); });
  for (const Labelling& own : ordered) {
    add_labels_of(own, joint);
    require(std::max(joint.labels.size(), joint.regions.size()) <= max_classes,
            "the datasets have over ", max_classes - 1,
            R"( labels in all; merge or drop some under "label_map" in their dataset.json)");
  }
  if (ordered.front().regions.empty()) joint.regions.clear();
  std::ranges::sort(joint.labels, {}, &LabelPlan::value);
  for (const Dataset& part : parts) {
    if (const auto& ignored = part.labelling.ignored; ignored && !joint.ignored)
      joint.ignored = free_value(*ignored, joint);
  }
  return joint;
}

Source source_within(const Labelling& joint, const Labelling& own, const Path& dataset) {
  constexpr const char* remedy =
      "; name its labels as the store does, or pack all the datasets anew";
  const std::vector<RegionPlan> regions = own.scored();
  const std::vector<RegionPlan> joint_regions = joint.scored();
  Source source{own};
  source.outputs.resize(own.first_scored(), joint.regions.empty() ? 0 : joint.outputs());
  std::vector<std::size_t> places;
  for (const RegionPlan& region : regions) {
    const std::optional<std::size_t> place = namesake_of(region, joint_regions);
    if (!place)
      fail(dataset.string(), ": has the label \"", region.name,
           "\", and so other labels or regions than the store, whose plan stays", remedy);
    require(std::ranges::count(places, *place) == 0, dataset.string(), ": has two labels like \"",
            region.name, "\", and labels are matched by name; rename one");
    places.push_back(*place);
    source.outputs.push_back(*place + joint.first_scored());
  }
  if (!joint.regions.empty()) check_order(regions, places, dataset);
  for (const LabelPlan& label : own.labels) {
    const RegionSet wanted = regions_with(label.value, regions, places);
    const auto index = joint_label(own, wanted, places, joint, joint_regions);
    if (!index)
      fail(dataset.string(), ": its value ", label.value,
           " is in other regions than any of the store's, whose plan stays", remedy);
    source.labels.push_back(static_cast<std::uint8_t>(*index));
  }
  require(!own.ignored || joint.ignored, dataset.string(),
          ": has an ignore label, and the store has none; pack all the datasets anew");
  return source;
}

}  // namespace voxtrain
