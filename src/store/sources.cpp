#include "voxtrain/store/sources.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

std::vector<std::size_t> all_rows_of(const StoreIndex& store) {
  std::vector<std::size_t> rows(store.rows.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<int> source_numbers(const StoreIndex& store) {
  std::vector<int> numbers(store.rows.size());
  for (int number = 0; const auto& [name, rows] : rows_by_source(store)) {
    for (const std::size_t row : rows) numbers[row] = number;
    ++number;
  }
  return numbers;
}

/// By output, how many of the rows have it drawn.
std::vector<std::size_t> times_drawn(const StoreIndex& store,
                                     const std::vector<std::size_t>& rows) {
  std::vector<std::size_t> counts(store.plan.outputs());
  for (const std::size_t row : rows) {
    for (std::size_t output = 0; output < counts.size(); ++output)
      counts[output] += store.is_drawn(row, output) ? 1 : 0;
  }
  return counts;
}

int rarest_drawn(const StoreIndex& store, std::size_t row, const std::vector<std::size_t>& counts) {
  int rarest = -1;
  for (int output = 0; output < std::ssize(counts); ++output) {
    if (store.is_drawn(row, output) && (rarest < 0 || counts[output] < counts[rarest]))
      rarest = output;
  }
  return std::max(rarest, 0);
}

}  // namespace

std::map<std::string, std::vector<std::size_t>> rows_by_source(const StoreIndex& store) {
  if (!store.columns.contains(source_column)) return {{"", all_rows_of(store)}};
  return rows_by(store.columns, source_column);
}

std::vector<Stratum> strata_of(const StoreIndex& store) {
  const std::vector<std::uint8_t> answers = part_of<StoreTask>(store.task()).strata(store);
  const std::vector<int> sources = source_numbers(store);
  const std::vector<std::size_t> counts = times_drawn(store, all_rows_of(store));
  std::vector<Stratum> strata;
  for (std::size_t row = 0; row < store.rows.size(); ++row)
    strata.push_back({sources[row], answers[row], rarest_drawn(store, row, counts)});
  return strata;
}

std::vector<std::size_t> balanced(const StoreIndex& store, const std::vector<std::size_t>& rows) {
  // More often, and a few cases would only be learnt by heart.
  constexpr long most_repeats = 16;
  if (rows.empty() || (store.drawn.empty() && !store.columns.contains(source_column))) return rows;
  const std::vector<int> sources = source_numbers(store);
  const std::vector<std::size_t> counts = times_drawn(store, rows);
  std::map<int, std::size_t> sizes;
  for (const std::size_t row : rows) ++sizes[sources[row]];
  std::vector<double> peers;
  for (const std::size_t row : rows)
    peers.push_back(static_cast<double>(
        std::min(sizes[sources[row]], counts[rarest_drawn(store, row, counts)])));
  const double most = std::ranges::max(peers);
  std::vector<std::size_t> repeated;
  for (std::size_t i = 0; i < rows.size(); ++i)
    repeated.insert(repeated.end(), std::min(std::lround(std::sqrt(most / peers[i])), most_repeats),
                    rows[i]);
  return repeated;
}

std::string describe_sources(const StoreIndex& store) {
  const auto sources = rows_by_source(store);
  if (sources.size() == 1 && !store.has_undrawn_labels()) return "";
  const std::vector<std::string> names = store.plan.output_names();
  std::string text;
  for (const auto& [source, rows] : sources) {
    const std::vector<std::size_t> counts = times_drawn(store, rows);
    std::vector<std::string> labels;
    for (std::size_t i = store.plan.first_scored(); i < names.size(); ++i) {
      if (counts[i] > 0)
        labels.push_back(names[i] +
                         (counts[i] < rows.size() ? concat(" (in ", counts[i], ')') : ""));
    }
    text += concat(
        "source:       ", source, source.empty() ? "" : ", ", counted(std::ssize(rows), "case"),
        store.task() == Task(tasks::Segmentation()) ? "; draws " + join(labels, ", ") : "", '\n');
  }
  return text;
}

}  // namespace voxtrain
