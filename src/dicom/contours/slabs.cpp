// A wide gap between two planes is either a wide gap in the series, which they share, or slices
// with nothing drawn, which stay empty (PS3.3, C.8.8.6.4). The surest clue decides.
#include "slabs.hpp"

#include <algorithm>
#include <cmath>

namespace voxtrain::dicom {
namespace {

using Levels = std::span<const Level>;

/// `slices` is not empty.
std::size_t nearest_slice(const std::vector<double>& slices, double level) {
  const std::size_t above = std::ranges::lower_bound(slices, level) - slices.begin();
  const bool is_below =
      above == slices.size() || (above > 0 && level - slices[above - 1] < slices[above] - level);
  return is_below ? above - 1 : above;
}

std::optional<std::size_t> slice_at(const std::vector<double>& slices, double level) {
  if (slices.empty()) return std::nullopt;
  const std::size_t index = nearest_slice(slices, level);
  return std::abs(slices[index] - level) <= level_rounding ? std::optional(index) : std::nullopt;
}

/// How many steps make the gap, or 0 if no whole number does.
double whole_steps(double gap, double step) {
  const double count = std::round(gap / step);
  return std::abs(gap / step - count) <= 0.04 + 0.005 * count ? count : 0;
}

/// Nothing unless each level has a slice of its own.
std::optional<std::vector<Reach>> on_slices(Levels levels, const std::vector<double>& slices) {
  if (slices.size() < 2) return std::nullopt;
  std::vector<Reach> reaches;
  std::size_t last = 0;
  for (const Level& level : levels) {
    const std::size_t i = nearest_slice(slices, level.at);
    const double below = i > 0 ? slices[i] - slices[i - 1] : slices[1] - slices[0];
    const double above = i + 1 < slices.size() ? slices[i + 1] - slices[i] : below;
    if (std::abs(slices[i] - level.at) > std::min(below, above) / 4) return std::nullopt;
    if (!reaches.empty() && i == last) return std::nullopt;
    if (!reaches.empty() && i > last + 1) reaches.back().above = Between::empty_slices;
    reaches.push_back({slices[i] - below / 2, slices[i] + above / 2});
    last = i;
  }
  return reaches;
}

class SliceGaps {
 public:
  SliceGaps(Levels levels, const SliceClues& clues) : levels_(levels), clues_(clues) {
    for (std::size_t i = 1; i < levels.size(); ++i)
      gaps_.push_back(levels[i].at - levels[i - 1].at);
    if (!gaps_.empty()) least_ = std::ranges::min(gaps_);
    count_listed_images();
    for (const std::vector<double>& other : clues.others) {
      if (shares_slices_with(other)) companions_.push_back(&other);
    }
    for (std::size_t i = 0; i < gaps_.size(); ++i) between_.push_back(judge(i));
  }

  [[nodiscard]] Reach reach_of(std::size_t i) const {
    const Level& level = levels_[i];
    const double middle = level.at + level.offset.value_or(0);
    const double half = thickness_of(i) / 2;
    return {i > 0 && is_shared(i - 1) ? border_above(i - 1) : middle - half,
            i < gaps_.size() && is_shared(i) ? border_above(i) : middle + half,
            i < gaps_.size() ? between_[i] : Between::nothing};
  }

 private:
  [[nodiscard]] bool is_shared(std::size_t gap) const {
    return between_[gap] == Between::nothing || between_[gap] == Between::perhaps_nothing;
  }

  [[nodiscard]] double border_above(std::size_t i) const { return levels_[i].at + gaps_[i] / 2; }

  /// Most files list the images in order, though they need not. Chance seldom makes it look so.
  void count_listed_images() {
    std::vector<int> steps;
    for (std::size_t i = 0; i < gaps_.size(); ++i) {
      const std::optional<int>& from = levels_[i].image;
      const std::optional<int>& to = levels_[i + 1].image;
      if (!from || !to) return;
      steps.push_back(*to - *from);
    }
    if (!steps.empty() && steps.front() < 0) {
      for (int& step : steps) step = -step;
    }
    if (steps.empty() || std::ranges::min(steps) < 1) return;
    bool is_likely = steps.size() >= 5 || 2 * std::ranges::count(steps, 1) >= std::ssize(steps);
    const bool has_neighbours = std::ranges::min(steps) == 1;
    for (std::size_t i = 0; i < steps.size() && has_neighbours; ++i) {
      // The least gap skips no image, and a wide one does.
      if (steps[i] > 1 ? gaps_[i] < 1.5 * least_
                       : gaps_[i] > std::max(widest_slice_gap, 2.5 * least_))
        is_likely = false;
    }
    if (clues_.is_list_in_order || is_likely) listed_steps_ = std::move(steps);
  }

  /// One from a finer series may have all these levels too, but never two of them in a row; and it
  /// is not on the scan's slices.
  [[nodiscard]] bool shares_slices_with(const std::vector<double>& other) const {
    if (other.empty()) return false;
    bool has_a_pair = false;
    std::optional<std::size_t> last;
    for (const Level& level : levels_) {
      const auto own = slice_at(other, level.at);
      if (!own) return false;
      has_a_pair = has_a_pair || (last && *own == *last + 1);
      last = own;
    }
    const auto first = slice_at(clues_.scan_slices, other.front());
    return has_a_pair ||
           (first && slice_at(clues_.scan_slices, other.back()) == *first + other.size() - 1);
  }

  /// How many gaps in a row are as wide as this one.
  [[nodiscard]] std::size_t run_at(std::size_t gap) const {
    const auto is_alike = [&](std::size_t other) {
      return whole_steps(gaps_[other], gaps_[gap]) == 1;
    };
    std::size_t first = gap;
    std::size_t end = gap + 1;
    while (first > 0 && gap - first < 3 && is_alike(first - 1)) --first;
    while (end < gaps_.size() && end - gap < 3 && is_alike(end)) ++end;
    return end - first;
  }

  [[nodiscard]] Between judge(std::size_t gap) const {
    const auto known = [](bool is_next) {
      return is_next ? Between::nothing : Between::empty_slices;
    };
    if (!listed_steps_.empty()) return known(listed_steps_[gap] == 1);
    const Level& low = levels_[gap];
    const Level& high = levels_[gap + 1];
    const double width = gaps_[gap];
    if (low.thickness && high.thickness) {
      const double both = (*low.thickness + *high.thickness) / 2;
      if (low.offset && high.offset)
        return known(width + *high.offset - *low.offset <= both + level_rounding);
      if (width < 1.5 * both) return Between::nothing;
      // Only whole slices can be left out.
      const bool may_widen = clues_.is_thickness_a_hint || whole_steps(least_, both) == 1;
      if (whole_steps(width, both) > 0)
        return may_widen && width <= widest_slice_gap && run_at(gap) >= 3 ? Between::perhaps_nothing
                                                                          : Between::empty_slices;
    }
    bool is_in_a_fuller = false;
    for (const std::vector<double>* other : companions_) {
      if (nearest_slice(*other, high.at) > nearest_slice(*other, low.at) + 1)
        return Between::empty_slices;
      is_in_a_fuller = is_in_a_fuller || other->size() > levels_.size();
    }
    return is_in_a_fuller && width <= widest_slice_gap ? Between::nothing : guess(gap);
  }

  /// From the gaps alone.
  [[nodiscard]] Between guess(std::size_t gap) const {
    const double width = gaps_[gap];
    if (width > widest_slice_gap) {
      const bool is_usual = width < 1.5 * least_ ? gaps_.size() > 1 : run_at(gap) >= 3;
      return is_usual ? Between::perhaps_nothing : Between::empty_slices;
    }
    const double steps = whole_steps(width, least_);
    const bool looks_even =
        2 * std::ranges::count_if(gaps_,
                                  [&](double other) { return whole_steps(other, least_) == 1; }) >=
        std::ssize(gaps_);
    if (steps >= 2 && looks_even && run_at(gap) == 1)
      return steps == 2 ? Between::perhaps_nothing : Between::perhaps_empty_slices;
    const auto from = slice_at(clues_.scan_slices, levels_[gap].at);
    const auto to = slice_at(clues_.scan_slices, levels_[gap + 1].at);
    return from && to && *to > *from + 1 ? Between::perhaps_nothing : Between::nothing;
  }

  /// For a side that has no neighbour: as the nearest slices are known to be apart.
  [[nodiscard]] double thickness_of(std::size_t i) const {
    const std::optional<double>& told = levels_[i].thickness;
    if (told && !clues_.is_thickness_a_hint) return *told;
    if (i > 0 && is_shared(i - 1)) return gaps_[i - 1];
    if (i < gaps_.size() && is_shared(i)) return gaps_[i];
    if (!listed_steps_.empty()) {
      const std::size_t gap = std::min(i, gaps_.size() - 1);
      return gaps_[gap] / listed_steps_[gap];
    }
    if (told) return *told;
    for (std::size_t away = 1; away < gaps_.size(); ++away) {
      if (i > away && is_shared(i - away - 1)) return gaps_[i - away - 1];
      if (i + away < gaps_.size() && is_shared(i + away)) return gaps_[i + away];
    }
    return borrowed_thickness(levels_[i].at);
  }

  /// From the fullest of the others whose slices would include this level.
  [[nodiscard]] double borrowed_thickness(double level) const {
    double thickness = clues_.usual_gap;
    std::size_t most = 1;
    for (const std::vector<double>& other : clues_.others) {
      if (other.size() <= most) continue;
      const std::size_t i = nearest_slice(other, level);
      const double gap = std::min(i > 0 ? other[i] - other[i - 1] : HUGE_VAL,
                                  i + 1 < other.size() ? other[i + 1] - other[i] : HUGE_VAL);
      const double away = std::abs(level - other[i]);
      if (gap > widest_slice_gap || (away > level_rounding && whole_steps(away, gap) == 0))
        continue;
      thickness = gap;
      most = other.size();
    }
    return thickness;
  }

  Levels levels_;
  const SliceClues& clues_;
  std::vector<double> gaps_;
  double least_ = 0;
  std::vector<int>
      listed_steps_;  ///< from each level's image to the next's, if that can be trusted
  std::vector<const std::vector<double>*> companions_;
  std::vector<Between> between_;
};

}  // namespace

std::vector<Reach> reaches_of(Levels levels, const SliceClues& clues) {
  if (auto known = on_slices(levels, clues.own_slices)) return std::move(*known);
  const SliceGaps gaps(levels, clues);
  std::vector<Reach> reaches;
  for (std::size_t i = 0; i < levels.size(); ++i) reaches.push_back(gaps.reach_of(i));
  return reaches;
}

std::vector<double> distinct_levels(std::vector<double> levels) {
  std::ranges::sort(levels);
  std::vector<double> distinct;
  for (const double level : levels) {
    if (distinct.empty() || level - distinct.back() > level_rounding) distinct.push_back(level);
  }
  return distinct;
}

}  // namespace voxtrain::dicom
