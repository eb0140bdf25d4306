#include "survey.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pack_task.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/base/statistics.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/audit.hpp"
#include "voxtrain/cases/prepare_case.hpp"
#include "voxtrain/cases/segment_values.hpp"
#include "voxtrain/cases/visit_cases.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/image/components.hpp"

namespace voxtrain {
namespace {

bool may_be_ct(const std::string& channel_name) {
  return channel_name.empty() || normalisation_named(channel_name) == Normalisation::clipped;
}

/// In Hounsfield units, air is -1000. Another image may reach that, but has no heap of voxels
/// there.
bool has_air(const Volume<float>& image) {
  const auto near = [&](float centre) {
    return std::ranges::count_if(image.values,
                                 [=](float value) { return std::abs(value - centre) <= 50; });
  };
  return near(-1000) > std::max(std::ssize(image.values) / 200, 3 * near(-500));
}

struct Intensity {
  std::uint32_t case_index;
  float value;
};

/// Sorted, and without the cases on another scale, which would spoil the clipping of all.
std::vector<float> sound_intensities(const std::vector<Intensity>& sample, const Survey& survey,
                                     std::size_t channel) {
  const std::size_t low = Measures::channel(channel) + Measures::low;
  std::vector<double> lows;
  for (const auto& [index, measures] : survey.measures) lows.push_back(measures[low]);
  std::ranges::sort(lows);
  std::vector<float> values;
  for (const auto& [index, value] : sample) {
    if (!is_not_hounsfield(survey.measures.at(index)[low], quantile(lows, 0.75)))
      values.push_back(value);
  }
  std::ranges::sort(values);
  return values;
}

/// See `Fingerprints::pieces`.
std::vector<std::uint8_t> pieces_of(const Volume<Label>& labels, const Labelling& labelling) {
  const std::size_t classes = labelling.labels.size();
  if (labels.values.empty()) return {};
  // What lies under the ignore label might join pieces, or be one.
  if (std::ranges::find(labels.values, ignored_label) != labels.values.end())
    return std::vector(classes, many_pieces);
  std::vector<std::uint8_t> counts(classes);
  for (const RegionPlan& region : labelling.regions) {
    std::vector<int> own;
    for (const int value : region.values) own.push_back(labelling.index_of(value));
    counts[labelling.index_of(region.painted)] = static_cast<std::uint8_t>(
        std::min<std::size_t>(Components(labels, own, true).pieces().size(), many_pieces));
  }
  if (!labelling.regions.empty()) return counts;
  std::vector<int> values(classes - 1);
  std::iota(values.begin(), values.end(), 1);
  const Components components(labels, values);
  for (const Components::Piece& piece : components.pieces())
    counts[piece.value] += counts[piece.value] < many_pieces ? 1 : 0;
  return counts;
}

/// Unchanged if all were drawn, as in every store of an earlier release.
std::uint32_t with_drawn(std::uint32_t sum, const DrawnLabels& drawn) {
  return std::ranges::count(drawn, 0) == 0 ? sum : checksum(drawn, sum);
}

std::uint32_t mark_of(const Volume<Label>& labels, const DrawnLabels& drawn) {
  return labels.values.empty()
             ? 0
             : with_drawn(checksum(labels.values, checksum(labels.extent)), drawn) | 1U;
}

/// What one rank has found.
class Surveyor {
 public:
  Surveyor(const Dataset& dataset, const Reading& reading)
      : dataset_(dataset),
        loader_(dataset, reading),
        intensities_(dataset.channels.size()),
        places_(dataset.labelling.labels.size()),
        with_air_(dataset.channels.size()) {
    found_.peaks.resize(dataset.channels.size());
  }

  void visit(std::size_t index) {
    const CaseFiles& files = dataset_.cases[index];
    const auto [scan, labels, unnamed, full_labels, drawn, in_reference] = loader_.load(files);
    std::uint32_t content = checksum(labels.values, checksum(scan.grid.spacing()));
    for (const Volume<float>& channel : scan.channels) content = checksum(channel.values, content);
    const bool has_full = !full_labels.values.empty();
    if (has_full) content = checksum(full_labels.values, content);
    content = with_drawn(with_drawn(content, drawn), in_reference);
    const std::vector<Region> regions =
        regions_of(scan, has_full ? full_labels : labels, dataset_.labelling.labels.size());
    sample_intensities(index, scan, labels);
    std::ranges::copy(measures_of(scan, regions), std::back_inserter(measures_));
    append(pieces_, pieces_of(has_full ? full_labels : labels, dataset_.labelling));
    found_.cases.push_back({index, scan.grid.extent, nonzero_box(scan), scan.grid.spacing(),
                            content, hash_of(scan), scan.has_moved_channels, scan.is_picture,
                            mark_of(labels, drawn),
                            mark_of(has_full ? full_labels : labels, in_reference)});
    append(drawn_, drawn);
    append(drawn_, in_reference);
    places_.add(regions, scan.grid.extent, scan.grid.spacing());
    segments_.add(files.name, unnamed);
    append(found_.doubts, of_case(files.name, scan.doubts));
  }

  Survey gather(Cluster& cluster, std::vector<std::string> problems) {
    Survey all{.cases = cluster.gather(found_.cases),
               .problems = std::move(problems),
               .layout = {dataset_.channels.size(),
                          part_of<StoreTask>(dataset_.task).measured_labels(dataset_.labelling)},
               .doubts = gather_doubts(cluster, found_.doubts)};
    const std::vector<float> measures = cluster.gather(measures_);
    const std::size_t count = all.layout.count();
    const std::vector<std::uint8_t> pieces = cluster.gather(pieces_);
    const std::vector<std::uint8_t> drawn = cluster.gather(drawn_);
    for (std::size_t i = 0; i < all.cases.size(); ++i) {
      all.measures[all.cases[i].index].assign(&measures[i * count], &measures[i * count] + count);
      const auto own = std::span(pieces).subspan(i * all.layout.labels, all.layout.labels);
      all.pieces[all.cases[i].index].assign(own.begin(), own.end());
      const std::size_t flags = drawn.size() / all.cases.size();
      all.drawn[all.cases[i].index].assign(drawn.data() + i * flags,
                                           drawn.data() + (i + 1) * flags);
    }
    std::ranges::sort(all.cases, {}, &CaseFacts::index);
    const auto conflicts = segments_.conflicts(cluster);
    for (const auto& [name, problem] : conflicts) all.problems.push_back(problem);
    std::erase_if(all.cases, [&](const CaseFacts& facts) {
      return conflicts.contains(dataset_.cases[facts.index].name);
    });
    reject_odd_kind(all);
    for (const float peak : found_.peaks)
      all.peaks.push_back(std::ranges::max(cluster.gather_one(peak)));
    all.problems.insert(all.problems.end(), dataset_.problems.begin(), dataset_.problems.end());
    std::ranges::sort(all.problems);
    cluster.sum(with_air_);
    all.channels = dataset_.channels;
    for (std::size_t i = 0; i < all.channels.size(); ++i) {
      if (!all.channels[i].empty()) continue;
      all.channels[i] = 2 * with_air_[i] > std::ssize(all.cases) ? "CT" : concat("channel ", i);
      if (all.channels[i] == "CT")
        note("channel ", i,
             " has air at -1000, so it is taken for CT; --channel-names says otherwise");
    }
    for (std::size_t i = 0; i < intensities_.size(); ++i)
      all.intensities.push_back(sound_intensities(cluster.gather(intensities_[i]), all, i));
    cluster.sum(places_.counts());
    all.mirror_axes = part_of<PackTask>(dataset_.task).mirror_axes(places_);
    return all;
  }

 private:
  /// Of pictures and volumes, the kind that there are fewer of.
  void reject_odd_kind(Survey& all) const {
    const bool are_pictures =
        2 * std::ranges::count_if(all.cases, &CaseFacts::is_picture) > std::ssize(all.cases);
    std::erase_if(all.cases, [&](const CaseFacts& facts) {
      if (facts.is_picture == are_pictures) return false;
      const CaseFiles& files = dataset_.cases[facts.index];
      all.problems.push_back(
          concat(files.name, ": ", files.images.front().string(),
                 are_pictures ? ": is a volume among 2-D images" : ": is a 2-D image among volumes",
                 "; give each kind a dataset of its own",
                 may_have_other_axes(files.images.front()) ? ", or name the axes with --source-axes"
                                                           : ""));
      return true;
    });
  }

  void sample_intensities(std::size_t index, const Scan& scan, const Volume<Label>& labels) {
    const Random random = Random(0).fork(dataset_.cases[index].name);
    constexpr std::size_t in_all = 2'000'000;
    const std::size_t count = divide_up(in_all, dataset_.cases.size());
    for (std::size_t channel = 0; channel < scan.channels.size(); ++channel) {
      const Volume<float>& image = scan.channels[channel];
      if (normalisation_named(dataset_.channels[channel]) == Normalisation::none) {
        const auto [low, high] = std::ranges::minmax(image.values);
        found_.peaks[channel] = std::max({found_.peaks[channel], -low, high});
      }
      if (!may_be_ct(dataset_.channels[channel]) && !is_suv(dataset_.channels[channel])) continue;
      if (dataset_.channels[channel].empty() && !has_air(image)) continue;
      ++with_air_[channel];
      const auto draws =
          part_of<PackTask>(dataset_.task).draw_telling_voxels(image, labels, count, random);
      for (const std::size_t offset : draws)
        intensities_[channel].push_back({static_cast<std::uint32_t>(index), image.values[offset]});
    }
  }

  const Dataset& dataset_;
  CaseLoader loader_;
  Survey found_;
  std::vector<float> measures_;                      ///< of `found_.cases`, end to end
  std::vector<std::uint8_t> pieces_;                 ///< likewise
  std::vector<std::uint8_t> drawn_;                  ///< likewise
  std::vector<std::vector<Intensity>> intensities_;  ///< by channel
  SegmentValues segments_;
  LabelPlaces places_;
  std::vector<std::int64_t> with_air_;
};

}  // namespace

void LabelPlaces::add(const std::vector<Region>& regions, const Extent& extent,
                      const Spacing& spacing) {
  for (std::size_t i = 1; i < regions.size(); ++i) {
    if (regions[i].voxels == 0) continue;
    const double side = (regions[i].position_sum[2] / regions[i].voxels + 0.5) / extent[2] - 0.5;
    std::int64_t* sides = &counts_[classes_ * classes_ * per_pair + 3 * i];
    ++sides[0];
    if (std::abs(side) > 0.05) ++sides[side > 0 ? 1 : 2];
    for (std::size_t j = 1; j < i; ++j) {
      const Region& a = regions[i];
      const Region& b = regions[j];
      if (a.voxels == 0 || b.voxels == 0) continue;
      std::int64_t* counts = &counts_[(i * classes_ + j) * per_pair];
      ++counts[0];
      if (a.voxels > 2 * b.voxels || b.voxels > 2 * a.voxels)
        continue;  // neither could pass for the other
      const auto gap = [&](int axis) {
        return (a.position_sum[axis] / a.voxels - b.position_sum[axis] / b.voxels) * spacing[axis];
      };
      const int axis =
          std::ranges::max({0, 1, 2}, {}, [&](int candidate) { return std::abs(gap(candidate)); });
      if (std::abs(gap(axis)) >= spacing[axis]) ++counts[1 + 2 * axis + (gap(axis) > 0 ? 1 : 0)];
    }
  }
}

AxisSet LabelPlaces::safe_to_mirror() const {
  AxisSet safe{true, true, true};
  for (std::size_t pair = 0; pair < classes_ * classes_ * per_pair; pair += per_pair) {
    for (std::size_t order = 0; order < 6; ++order) {
      if (10 * counts_[pair + 1 + order] > 7 * counts_[pair]) safe[order / 2] = false;
    }
  }
  // Such as a left and a right tumour, which no case need have together.
  const auto one_keeps_to = [&](std::size_t side) {
    for (std::size_t first = classes_ * classes_ * per_pair; first < counts_.size(); first += 3) {
      if (10 * counts_[first + side] > 9 * counts_[first]) return true;
    }
    return false;
  };
  if (one_keeps_to(1) && one_keeps_to(2)) safe[2] = false;
  return safe;
}

Survey survey_dataset(Cluster& cluster, const Dataset& dataset, const Reading& reading) {
  Surveyor surveyor(dataset, reading);
  return surveyor.gather(cluster, visit_cases(cluster, "checking", dataset.cases,
                                              [&](std::size_t index) { surveyor.visit(index); }));
}

}  // namespace voxtrain
