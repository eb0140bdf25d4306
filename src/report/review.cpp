#include "review.hpp"

#include <algorithm>
#include <map>

#include "html.hpp"

namespace voxtrain {
namespace {

using Order = std::vector<std::size_t>;

std::map<std::string, std::vector<std::string>> by_case(const Doubts& doubts) {
  std::map<std::string, std::vector<std::string>> sorted;
  for (const Doubt& doubt : doubts) {
    for (const std::string& name : doubt.cases) sorted[name].push_back(abridged(doubt.text, 160));
  }
  return sorted;
}

std::string histogram_of(const Review& review, const Order& order) {
  std::vector<double> values;
  for (const std::size_t row : order) {
    if (std::isfinite(review.lines[row].score)) values.push_back(review.lines[row].score);
  }
  if (values.size() < 2) return {};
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
  return chart_figure({"How many cases", review.score_title, {bars}, Chart::Kind::histogram});
}

std::string names_where(bool Review::Line::* flag, const Review& review, const Order& order,
                        const Scores& scores) {
  std::vector<std::string> names;
  for (const std::size_t row : order) {
    if (review.lines[row].*flag) names.push_back(cases_of(scores)[row]);
  }
  return names.empty()
             ? ""
             : concat(counted(std::ssize(names), "case"), ": ", escaped(some_of(names, 30)));
}

}  // namespace

std::string review_section(const Review& review, const Scores& scores, const Doubts& doubts) {
  constexpr std::size_t most_rows = 5000;
  Order order = caveats_of(scores).counted_rows(review.lines.size());
  std::ranges::stable_sort(order, {}, [&](std::size_t row) {
    const double score = review.lines[row].score;
    return std::isnan(score) ? HUGE_VAL : score * (review.is_error ? -1 : 1);
  });

  std::string html =
      "<h2>Cases</h2><div class='row'>" + histogram_of(review, order) + "<div class='findings'>";
  if (const std::string names = names_where(&Review::Line::is_wrong, review, order, scores);
      !names.empty())
    html += concat("<p><b>Misclassified,</b> ", names, "</p>");
  if (*review.why_suspect != '\0') {
    const std::string names = names_where(&Review::Line::is_suspect, review, order, scores);
    html += concat("<p><b>Likely wrong labels,</b> ", names.empty() ? "none" : names,
                   "<small>That is where the model ", review.why_suspect, ".</small></p>");
  }

  auto said = by_case(doubts);
  Rows rows{{"Case, worst first"}};
  rows[0].insert(rows[0].end(), review.titles.begin(), review.titles.end());
  rows[0].emplace_back("Notes");
  for (const std::size_t row : std::span(order).first(std::min(order.size(), most_rows))) {
    const Review::Line& line = review.lines[row];
    std::vector<std::string>& notes = said[cases_of(scores)[row]];
    if (line.is_suspect) notes.emplace(notes.begin(), "check its label");
    if (line.is_wrong) notes.emplace(notes.begin(), "misclassified");
    auto& cells = rows.emplace_back(1, escaped(cases_of(scores)[row]));
    cells.insert(cells.end(), line.cells.begin(), line.cells.end());
    cells.push_back(escaped(join(notes, "; ")));
  }
  return concat(
      html, "</div></div><div class='scrolls' tabindex='0'>", html_table(rows, "cases"), "</div>",
      order.size() > most_rows
          ? concat("<p class='note'>scores.csv has the other ", order.size() - most_rows, ".</p>")
          : "",
      '\n');
}

}  // namespace voxtrain
