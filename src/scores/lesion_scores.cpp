#include "voxtrain/scores/lesion_scores.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include "voxtrain/base/text.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {
namespace {

constexpr std::size_t lesion_sizes = 4;

/// Between the sizes.
std::array<double, lesion_sizes - 1> size_limits(const Scores& scores) {
  return scores.in_pixels ? std::array{10.0, 100.0, 1000.0} : std::array{0.1, 1.0, 10.0};
}

std::size_t size_of(const Lesion& lesion, const Scores& scores) {
  // A header's spacing is often a rounding less than what was meant.
  return std::ranges::count_if(size_limits(scores),
                               [&](double limit) { return lesion.volume() >= limit * (1 - 1e-6); });
}

std::string size_in_words(std::size_t size, const Scores& scores) {
  const auto limits = size_limits(scores);
  const char* units = scores.own("mL");
  if (size == 0) return concat("under ", limits.front(), ' ', units);
  if (size == limits.size()) return concat(limits.back(), ' ', units, " or more");
  return concat(limits[size - 1], " to ", limits[size], ' ', units);
}

struct LesionCounts {
  void add(const Lesion& lesion) {
    ++all[lesion.is_predicted];
    if (lesion.shared > 0) ++matched[lesion.is_predicted];
  }

  // Of the reference, and of the prediction.
  std::array<std::int64_t, 2> all{};
  std::array<std::int64_t, 2> matched{};
};

using CountsByRow = std::vector<std::pair<std::size_t, LesionCounts>>;

LesionCounts total_of(const CountsByRow& counts, Times times) {
  LesionCounts total;
  for (const auto& [row, own] : counts) {
    for (const int side : {0, 1}) {
      total.all[side] += times[row] * own.all[side];
      total.matched[side] += times[row] * own.matched[side];
    }
  }
  return total;
}

double ratio_of(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : no_score;
}

/// In the order of `lesion_metrics`.
std::array<double, lesion_metrics.size()> metrics_of(const LesionCounts& counts,
                                                     std::int64_t cases) {
  const double sensitivity = ratio_of(counts.matched[0], counts.all[0]);
  const double precision = ratio_of(counts.matched[1], counts.all[1]);
  const bool has_a_zero = sensitivity == 0 || precision == 0;
  return {sensitivity, precision,
          has_a_zero ? 0 : 2 * sensitivity * precision / (sensitivity + precision),
          ratio_of(counts.all[1] - counts.matched[1], cases)};
}

std::int64_t cases_drawn(const Scores& scores, std::size_t label, Times times) {
  std::int64_t cases = 0;
  for (std::size_t row = 0; row < times.size(); ++row)
    cases += scores.is_drawn(row, label) ? times[row] : 0;
  return cases;
}

std::span<const Lesion> lesions_of(const Scores& scores) {
  return scores.lesions ? *scores.lesions : std::span<const Lesion>();
}

void add_lesion_lines(const Scores& scores, std::size_t label, std::vector<LesionLine>& lines) {
  std::array<CountsByRow, 1 + lesion_sizes> counts;  // all, and then by size
  for (const Lesion& lesion : lesions_of(scores)) {
    if (std::cmp_not_equal(lesion.label, label)) continue;
    for (CountsByRow* rows : {counts.data(), &counts[1 + size_of(lesion, scores)]}) {
      if (rows->empty() || std::cmp_not_equal(rows->back().first, lesion.case_index))
        rows->emplace_back(lesion.case_index, LesionCounts());
      rows->back().second.add(lesion);
    }
  }
  const std::vector<Estimate> estimates =
      scores.caveats.estimate(scores.cases.size(), [&](Times times) {
        const std::int64_t cases = cases_drawn(scores, label, times);
        std::vector<double> values;
        for (const CountsByRow& rows : counts)
          std::ranges::copy(metrics_of(total_of(rows, times), cases), std::back_inserter(values));
        return values;
      });
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const auto [all, matched] = total_of(counts[i], scores.caveats.once_each(scores.cases.size()));
    if (i > 0 && all[0] + all[1] == 0) continue;
    lines.push_back({label, i == 0 ? "" : size_in_words(i - 1, scores), all[0], matched[0], all[1],
                     all[1] - matched[1]});
    std::copy_n(&estimates[i * lesion_metrics.size()], lesion_metrics.size(),
                lines.back().scores.begin());
  }
}

}  // namespace

std::vector<LesionLine> lesion_lines(const Scores& scores) {
  std::vector<LesionLine> lines;
  for (const std::size_t label : scores.lesion_labels) add_lesion_lines(scores, label, lines);
  return lines;
}

std::vector<std::array<double, 2>> froc_of(const Scores& scores, std::size_t label) {
  // By the volume of the predicted piece that brings them: false lesions, and lesions found.
  std::map<double, std::array<std::int64_t, 2>, std::greater<>> gains;
  std::int64_t lesions = 0;
  for (const Lesion& lesion : lesions_of(scores)) {
    if (std::cmp_not_equal(lesion.label, label) || !scores.caveats.counts(lesion.case_index))
      continue;
    if (lesion.is_predicted == 0) ++lesions;
    if (lesion.is_predicted != 0 && lesion.shared == 0) ++gains[lesion.volume()][0];
    if (lesion.is_predicted == 0 && lesion.shared > 0)
      ++gains[static_cast<double>(lesion.largest_match) * lesion.voxel_volume][1];
  }
  if (lesions == 0) return {};
  const std::int64_t cases =
      cases_drawn(scores, label, scores.caveats.once_each(scores.cases.size()));
  std::vector<std::array<double, 2>> points{{0, 0}};
  std::array<std::int64_t, 2> sums{};
  for (const auto& [volume, gain] : gains)
    points.push_back({ratio_of(sums[0] += gain[0], cases), ratio_of(sums[1] += gain[1], lesions)});
  return points;
}

std::string lesion_csv_of(const Scores& scores) {
  constexpr std::array outcomes{std::array{"missed", "found"}, std::array{"false", "true"}};
  std::string csv =
      concat(lesion_csv_titles, lower_case(scores.own("mL")), ",voxels,shared_voxels,x,y,z\n");
  for (const Lesion& lesion : lesions_of(scores)) {
    if (!scores.lesion_labels.contains(lesion.label)) continue;
    const Scores::Label& label = scores.labels[lesion.label];
    csv += concat(
        csv_text(scores.cases[lesion.case_index]), ',', csv_text(label.key), ',',
        csv_text(label.name), ',', lesion.is_predicted != 0 ? "prediction," : "reference,",
        outcomes[lesion.is_predicted][lesion.shared > 0 ? 1 : 0], ',', csv_number(lesion.volume()),
        ',', lesion.voxels, ',', lesion.shared, ',', fixed(lesion.centre[2], 1), ',',
        fixed(lesion.centre[1], 1), ',', fixed(lesion.centre[0], 1), '\n');
  }
  return csv;
}

}  // namespace voxtrain
