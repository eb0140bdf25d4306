// From slices that repeat their positions to whole volumes. Names play no part. A trait that has
// the same values at every position labels the volumes; the others, such as times that differ from
// slice to slice, only rank what the labels leave alike.
#include <cmath>

#include "dicom.hpp"
#include "voxtrain/base/error.hpp"

namespace voxtrain::dicom {
namespace {

using Keys = std::vector<std::size_t>;
/// The slices at each position.
using Positions = std::vector<Stack>;

const char* name_of_trait(std::size_t key) {
  constexpr std::array<const char*, Traits::first_dimension + 1> names{"time point",
                                                                       "trigger time",
                                                                       "cardiac phase",
                                                                       "breathing phase",
                                                                       "echo time",
                                                                       "echo number",
                                                                       "inversion time",
                                                                       "b-value",
                                                                       "image type",
                                                                       "image type",
                                                                       "spin label",
                                                                       "flip angle",
                                                                       "repetition time",
                                                                       "energy",
                                                                       "volume number",
                                                                       "volume number",
                                                                       "volume number",
                                                                       "acquisition number",
                                                                       "acquisition time",
                                                                       "instance number",
                                                                       "frame",
                                                                       "gradient direction",
                                                                       "gradient direction",
                                                                       "gradient direction",
                                                                       "image type",
                                                                       "kernel",
                                                                       "sequence",
                                                                       "coil",
                                                                       "stack",
                                                                       "dimension index"};
  return names[std::min(key, names.size() - 1)];
}

bool is_a_count(std::size_t key) {
  return key >= Traits::acquisition_number && key <= Traits::frame_number;
}

std::string files_of(const Slice& a, const Slice& b) {
  const auto name = [](const Slice& slice) {
    return concat(slice.file.filename().string(),
                  slice.frames > 1 ? concat(" (frame ", slice.frame + 1, ')') : "");
  };
  return concat(name(a), " and ", name(b));
}

/// The first of `keys` in which they differ.
std::optional<std::size_t> difference(const Slice& a, const Slice& b, const Keys& keys) {
  const auto found =
      std::ranges::find_if(keys, [&](std::size_t key) { return a.traits[key] != b.traits[key]; });
  return found == keys.end() ? std::nullopt : std::optional(*found);
}

bool ranks_before(const Slice& a, const Slice& b, const Keys& keys) {
  const auto key = difference(a, b, keys);
  return key && a.traits[*key] < b.traits[*key];
}

/// The slices of one volume may give its gradient's direction with other last digits.
void round_gradients(Stack& stack) {
  std::vector<Point> known;
  for (Slice& slice : stack) {
    const std::span<double, 3> own(&slice.traits[Traits::gradient_x], 3);
    const Point told{own[0], own[1], own[2]};
    const auto near = std::ranges::find_if(
        known, [&](const Point& direction) { return length(direction - told) < 0.01; });
    std::ranges::transform(near != known.end() ? *near : known.emplace_back(told), own.begin(),
                           [](double part) { return std::round(200 * part) / 200; });
  }
}

Positions positions_of(Stack stack) {
  const Point normal = stack.front().normal();
  std::ranges::stable_sort(stack, {},
                           [&](const Slice& slice) { return dot(slice.position, normal); });
  Positions positions;
  for (Slice& slice : stack) {
    if (positions.empty() || dot(slice.position - positions.back().back().position, normal) >= 1e-3)
      positions.emplace_back();
    positions.back().push_back(std::move(slice));
  }
  return positions;
}

/// Those in which the slices of some position differ.
Keys varying_traits(const Positions& positions) {
  Keys keys;
  for (std::size_t key = 0; key < Traits::keys; ++key) {
    const auto varies = [&](const Stack& repeats) {
      return std::ranges::any_of(repeats, [&](const Slice& slice) {
        return slice.traits[key] != repeats.front().traits[key];
      });
    };
    if (std::ranges::any_of(positions, varies)) keys.push_back(key);
  }
  return keys;
}

/// `keys` with the labels first.
Keys labels_first(const Positions& positions, const Keys& keys) {
  Keys labels;
  Keys rest;
  const auto labels_at = [&](const Stack& repeats) {
    std::multiset<std::vector<double>> all;
    for (const Slice& slice : repeats) {
      std::vector<double> values;
      for (const std::size_t key : labels) values.push_back(slice.traits[key]);
      all.insert(std::move(values));
    }
    return all;
  };
  for (const std::size_t key : keys) {
    labels.push_back(key);
    const auto first = labels_at(positions.front());
    if (!is_a_count(key) &&
        std::ranges::all_of(positions, [&](const Stack& at) { return labels_at(at) == first; }))
      continue;
    labels.pop_back();
    rest.push_back(key);
  }
  labels.insert(labels.end(), rest.begin(), rest.end());
  return labels;
}

/// Whether numbers run through one volume and then the next, or through one position and then the
/// next. Philips's may do neither, and then say nothing of the volumes.
bool are_numbered_in_turn(const Stack& lower, const Stack& upper, std::size_t key) {
  std::vector<std::pair<double, double>> pairs;
  std::set<double> steps;
  double last_of_lower = -HUGE_VAL;
  double first_of_upper = HUGE_VAL;
  for (std::size_t z = 0; z < lower.size(); ++z) {
    const auto& [low, high] = pairs.emplace_back(lower[z].traits[key], upper[z].traits[key]);
    steps.insert(high - low);
    last_of_lower = std::max(last_of_lower, low);
    first_of_upper = std::min(first_of_upper, high);
  }
  std::ranges::sort(pairs);
  const auto overlap = [](const auto& a, const auto& b) { return b.first <= a.second; };
  return steps.size() == 1 || last_of_lower < first_of_upper ||
         std::ranges::adjacent_find(pairs, overlap) == pairs.end();
}

/// The keys that part each channel from the next. Refuses channels that are parted by chance.
std::set<std::size_t> parting_traits(const std::vector<Stack>& channels, const Keys& keys,
                                     const Path& path) {
  std::set<std::size_t> parting;
  for (std::size_t i = 1; i < channels.size(); ++i) {
    std::set<std::size_t> own;
    for (std::size_t z = 0; z < channels[i].size(); ++z) {
      const auto key = difference(channels[i - 1][z], channels[i][z], keys);
      if (!key)
        fail(path.string(), ": has repeated positions that no tag tells apart, such as ",
             files_of(channels[i - 1][z], channels[i][z]), "; keep one slice for each position");
      own.insert(*key);
    }
    const std::size_t key = *own.begin();
    require(own.size() > 1 || (key != Traits::instance_number && key != Traits::frame_number) ||
                are_numbered_in_turn(channels[i - 1], channels[i], key),
            path.string(), ": has repeated positions that only their ", name_of_trait(key),
            "s tell apart, and those are in no order; export the series again with its private "
            "tags, or each volume on its own");
    parting.merge(own);
  }
  return parting;
}

/// Refuses a channel whose slices are plainly of different volumes.
void check_is_one_volume(const Stack& channel, const Keys& varying, const Path& path) {
  using enum Traits::Key;
  for (const std::size_t key : varying) {
    const bool is_measured = key == echo_time || key == b_value || key == flip_angle;
    const bool is_direction = key >= gradient_x && key <= gradient_z;
    if (!is_measured && !is_direction && key != image_type &&
        !(key >= complex_part && key <= spin_label))
      continue;
    const auto [least, most] = std::ranges::minmax_element(
        channel, {}, [&](const Slice& slice) { return slice.traits[key]; });
    const double slack = is_direction ? 0.05
                         : is_measured
                             ? 0.1 * std::abs(most->traits[key]) + (key == b_value ? 20 : 0)
                             : 0;
    require(most->traits[key] - least->traits[key] <= slack, path.string(),
            ": has repeated positions that make no whole volumes, since ", files_of(*least, *most),
            " differ in their ", name_of_trait(key), "; add the missing slices");
  }
}

/// By the keys that rank them alike at every position, so that the order does not depend on which
/// of those happened to be labels.
void rank_channels(std::vector<Stack>& channels, Keys keys) {
  std::erase_if(keys, [&](std::size_t key) {
    std::vector<const Stack*> ranked;
    for (const Stack& channel : channels) ranked.push_back(&channel);
    std::ranges::sort(ranked, {},
                      [&](const Stack* channel) { return channel->front().traits[key]; });
    const auto is_unsteady = [&](const Stack* a, const Stack* b) {
      return !std::ranges::equal(*a, *b, [&](const Slice& one, const Slice& other) {
        return (one.traits[key] <=> other.traits[key]) ==
               (a->front().traits[key] <=> b->front().traits[key]);
      });
    };
    return std::ranges::adjacent_find(ranked, is_unsteady) != ranked.end();
  });
  std::ranges::stable_sort(channels, [&](const Stack& a, const Stack& b) {
    return ranks_before(a.front(), b.front(), keys);
  });
}

std::string names_of_traits(const std::set<std::size_t>& keys) {
  std::vector<std::string> names;
  for (const std::size_t key : keys) {
    if (std::ranges::count(names, name_of_trait(key)) == 0) names.emplace_back(name_of_trait(key));
  }
  return join(names, ", then ");
}

}  // namespace

std::vector<Stack> sort_into_channels(Stack stack, const Path& path, Doubts& doubts) {
  require(std::isfinite(length(stack.front().normal())), path.string(),
          ": its orientation or pixel spacing is zero; export the series again");
  const std::size_t count = stack.size();
  require(count > 1, path.string(), ": has a single slice; give the whole series");
  round_gradients(stack);
  Positions positions = positions_of(std::move(stack));
  const Stack& fullest = *std::ranges::max_element(positions, {}, &Stack::size);
  const Keys keys = varying_traits(positions);
  // MR often repeats one slice in time. Elsewhere, that is more likely a volume that has lost its
  // positions.
  const bool may_be_one_slice =
      fullest.front().modality == "MR" || !std::ranges::all_of(keys, is_a_count);
  if (positions.size() * fullest.size() != count || (positions.size() == 1 && !may_be_one_slice))
    fail(path.string(), ": has repeated positions: ", count, " slices lie at ",
         counted(std::ssize(positions), "position"), ", such as ", files_of(fullest[0], fullest[1]),
         ", and they make no whole volumes; add the missing slices, or keep one for each position");

  const Keys order = labels_first(positions, keys);
  std::vector<Stack> channels(fullest.size());
  for (Stack& repeats : positions) {
    std::ranges::stable_sort(
        repeats, [&](const Slice& a, const Slice& b) { return ranks_before(a, b, order); });
    for (std::size_t i = 0; i < repeats.size(); ++i) channels[i].push_back(std::move(repeats[i]));
  }
  if (channels.size() == 1) return channels;
  for (const Stack& channel : channels) check_is_one_volume(channel, keys, path);
  const std::set<std::size_t> parting = parting_traits(channels, order, path);
  rank_channels(channels, keys);
  doubts.push_back(doubt_about(path, Doubt::odd_series, "has ", channels.size(), " slices at ",
                               positions.size() > 1 ? "each" : "one",
                               " position; they become channels, by ", names_of_traits(parting)));
  return channels;
}

}  // namespace voxtrain::dicom
