#include "review.hpp"

#include <algorithm>
#include <map>

#include "charts.hpp"
#include "sections.hpp"

namespace voxtrain {
namespace {

std::map<std::string, std::vector<std::string>> by_case(const Doubts& doubts) {
  std::map<std::string, std::vector<std::string>> sorted;
  for (const Doubt& doubt : doubts) {
    for (const std::string& name : doubt.cases) sorted[name].push_back(abridged(doubt.text, 160));
  }
  return sorted;
}

std::optional<Chart> histogram_of(const Review& review, const RowList& order) {
  std::vector<double> values;
  for (const std::size_t row : order) {
    if (std::isfinite(review.lines[row].score)) values.push_back(review.lines[row].score);
  }
  if (values.size() < 2) return std::nullopt;
  const auto [least, most] = std::ranges::minmax(values);
  const std::size_t bins = std::clamp<std::size_t>(values.size() / 3, 4, 30);
  const double width = std::max(most - least, 1e-3) / static_cast<double>(bins);
  std::vector<double> counts(bins);
  for (const double value : values)
    ++counts[std::min(static_cast<std::size_t>((value - least) / width), bins - 1)];
  Series bars;
  for (double left = least; const double count : counts) {
    bars.points.insert(bars.points.end(),
                       {{left, 0}, {left, count}, {left + width, count}, {left + width, 0}});
    left += width;
  }
  return Chart{"How many cases", review.score_title, {bars}, Chart::Kind::histogram};
}

std::string names_where(bool Review::Line::* flag, const Review& review, const RowList& order,
                        const Scores& scores) {
  std::vector<std::string> names;
  for (const std::size_t row : order) {
    if (review.lines[row].*flag) names.push_back(scores.cases[row]);
  }
  return names.empty() ? "" : concat(counted(std::ssize(names), "case"), ": ", some_of(names, 30));
}

}  // namespace

PageData review_of(const Scores& scores, const Doubts& doubts) {
  constexpr std::size_t most_rows = 5000;
  const Review review =
      std::visit([&](auto task) { return Review::of(task, scores); }, scores.task);
  const double sign = headline_metric(scores.task).is_error ? -1 : 1;
  RowList order = scores.counted_rows();
  std::ranges::stable_sort(order, {}, [&](std::size_t row) {
    const double score = review.lines[row].score;
    return std::isnan(score) ? HUGE_VAL : sign * score;
  });
  const std::size_t shown = std::min(order.size(), most_rows);

  PageData data{{"wrong", names_where(&Review::Line::is_wrong, review, order, scores)},
                {"suspect", names_where(&Review::Line::is_suspect, review, order, scores)},
                {"why_suspect", review.why_suspect},
                {"more_rows", order.size() - shown}};
  data["charts"] = data["rows"] = PageData::array();
  if (const std::optional<Chart> histogram = histogram_of(review, order))
    data["charts"].push_back(data_of(*histogram));
  for (const auto& [text, below] : review.titles)
    data["titles"].push_back({{"text", text}, {"below", below}});
  auto said = by_case(doubts);
  for (const std::size_t row : std::span(order).first(shown)) {
    const Review::Line& line = review.lines[row];
    std::vector<std::string>& notes = said[scores.cases[row]];
    if (line.is_suspect) notes.emplace(notes.begin(), "check its label");
    if (line.is_wrong) notes.emplace(notes.begin(), "misclassified");
    std::vector<std::string> cells = line.cells;
    cells.insert(cells.begin(), scores.cases[row]);
    cells.push_back(join(notes, "; "));
    data["rows"].push_back(cells);
  }
  return data;
}

}  // namespace voxtrain
