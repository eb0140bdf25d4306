#include "voxtrain/store/structures.hpp"

#include <climits>
#include <map>
#include <ranges>

#include "voxtrain/base/statistics.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {
namespace {

/// Evenly spread, as many as are read in about a second; and one with each label, where that is
/// known.
std::vector<std::size_t> cases_to_measure(const StoreIndex& store) {
  const std::size_t all = store.rows.size();
  const std::size_t count = std::min<std::size_t>(
      all, std::clamp<std::int64_t>(
               500'000'000 / std::max<std::int64_t>(voxels(store.plan.median_extent), 1), 4, 32));
  std::vector<std::size_t> rows(count);
  for (std::size_t i = 0; i < count; ++i) rows[i] = i * all / count;
  for (std::size_t label = 1; label < store.fingerprints.layout.labels; ++label) {
    const auto has_it = [&](std::size_t row) { return has_label(store, row, label); };
    const auto every_row = std::views::iota(std::size_t{0}, all);
    if (const auto found = std::ranges::find_if(every_row, has_it);
        found != every_row.end() && std::ranges::none_of(rows, has_it))
      rows.push_back(*found);
  }
  return rows;
}

struct Sighting {
  int label;
  Structure structure;
};

void measure_case(const Volume<Label>& mask, const Spacing& spacing,
                  std::vector<Sighting>& sightings) {
  struct Tally {
    std::int64_t voxels = 0;
    std::array<std::int64_t, 3> entries{};  ///< of straight lines along each axis
    Extent low{INT_MAX, INT_MAX, INT_MAX};
    Extent high{};
  };
  std::vector<Tally> tallies(max_classes);
  const std::array<std::int64_t, 3> strides{voxels({1, mask.extent[1], mask.extent[2]}),
                                            mask.extent[2], 1};
  const Label* next = mask.values.data();
  for_each_position(mask.extent, [&](const Extent& at) {
    const Label* voxel = next++;
    if (*voxel == 0 || *voxel == ignored_label) return;
    Tally& tally = tallies[*voxel];
    ++tally.voxels;
    for (int axis = 0; axis < 3; ++axis) {
      tally.entries[axis] += at[axis] == 0 || *(voxel - strides[axis]) != *voxel ? 1 : 0;
      tally.low[axis] = std::min(tally.low[axis], at[axis]);
      tally.high[axis] = std::max(tally.high[axis], at[axis] + 1);
    }
  });
  for (int label = 1; label < max_classes; ++label) {
    const auto& [count, entries, low, high] = tallies[label];
    if (count == 0) continue;
    Structure structure;
    for (int axis = 0; axis < 3; ++axis) {
      structure.thickness[axis] =
          spacing[axis] * static_cast<double>(count) / static_cast<double>(entries[axis]);
      structure.span[axis] = spacing[axis] * (high[axis] - low[axis]);
      structure.centre[axis] = spacing[axis] * (high[axis] + low[axis] - mask.extent[axis]) / 2;
    }
    sightings.push_back({label, structure});
  }
}

Structure median_of(const std::vector<Structure>& all) {
  Structure median;
  for (const auto measure : {&Structure::thickness, &Structure::span, &Structure::centre}) {
    for (int axis = 0; axis < 3; ++axis) {
      std::vector<double> values;
      for (const Structure& one : all) values.push_back((one.*measure)[axis]);
      std::ranges::sort(values);
      (median.*measure)[axis] = quantile(values, 0.5);
    }
  }
  return median;
}

}  // namespace

bool has_label(const StoreIndex& store, std::size_t row, std::size_t label) {
  const Fingerprints& prints = store.fingerprints;
  return prints.of(row)[prints.layout.label(label) + Measures::volume] > 0;
}

std::vector<Structure> measure_structures(Cluster& cluster, const StoreIndex& store) {
  const std::vector<std::size_t> rows = cases_to_measure(store);
  std::vector<Sighting> sightings;
  cluster.together([&] {
    const auto source = stream_cases(store);
    for (std::size_t i = cluster.rank(); i < rows.size(); i += cluster.size()) {
      Volume<Label> mask(store.mask_extent(rows[i]));
      source->read({rows[i], {.extent = mask.extent}}, nullptr, mask.values.data());
      measure_case(mask, store.plan.spacing, sightings);
      cluster.progress();
    }
  });
  std::map<int, std::vector<Structure>> by_label;
  for (const auto& [label, structure] : cluster.gather(sightings))
    by_label[label].push_back(structure);
  std::vector<Structure> structures;
  for (const auto& [label, all] : by_label) structures.push_back(median_of(all));
  return structures;
}

std::vector<SpeckRule> speck_rules(const StoreIndex& store, std::span<const std::size_t> rows) {
  // With fewer, one patient in seven could have two and none be among them.
  constexpr int enough_masks = 20;
  const Fingerprints& prints = store.fingerprints;
  std::vector<SpeckRule> rules;
  for (std::size_t label = 1; store.plan.regions.empty() && label < prints.layout.labels; ++label) {
    int masks = 0;
    int most_pieces = 0;
    float least_volume = HUGE_VALF;
    for (const std::size_t row : rows) {
      const int pieces = prints.pieces[row * prints.layout.labels + label];
      masks += pieces > 0 ? 1 : 0;
      most_pieces = std::max(most_pieces, pieces);
      least_volume =
          std::fmin(least_volume, prints.of(row)[prints.layout.label(label) + Measures::volume]);
    }
    if (masks >= enough_masks && most_pieces == 1)
      rules.push_back({store.plan.labels[label].value, least_volume / 2});
  }
  return rules;
}

std::set<std::size_t> labels_in_pieces(const StoreIndex& store, std::span<const std::size_t> rows) {
  const Fingerprints& prints = store.fingerprints;
  std::set<std::size_t> labels;
  if (store.task() != Task(tasks::Segmentation())) return labels;
  for (std::size_t which = 0; const RegionPlan& region : store.plan.scored()) {
    const int label = store.plan.index_of(region.painted);
    int masks = 0;
    int in_pieces = 0;
    for (const std::size_t row : prints.pieces.empty() ? std::span<const std::size_t>() : rows) {
      const std::uint8_t* pieces = &prints.pieces[row * prints.layout.labels];
      if (pieces[0] == many_pieces) continue;  // they were not counted
      masks += pieces[label] > 0 ? 1 : 0;
      in_pieces += pieces[label] > 1 ? 1 : 0;
    }
    if (in_pieces > 0 && 5 * in_pieces >= masks) labels.insert(which);
    ++which;
  }
  return labels;
}

std::vector<double> label_frequencies(const StoreIndex& store) {
  std::vector<double> frequencies(store.fingerprints.layout.labels);
  for (std::size_t row = 0; row < store.rows.size(); ++row) {
    for (std::size_t label = 0; label < frequencies.size(); ++label)
      frequencies[label] +=
          has_label(store, row, label) ? 1 / static_cast<double>(store.rows.size()) : 0;
  }
  return frequencies;
}

}  // namespace voxtrain
