#include "voxtrain/scores/caveats.hpp"

#include <map>

#include "voxtrain/base/text.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {

RowList Caveats::counted_rows(std::size_t cases) const {
  RowList rows;
  for (std::size_t row = 0; row < cases; ++row) {
    if (counts(row)) rows.push_back(row);
  }
  return rows;
}

std::vector<RowList> Caveats::counted_groups(std::size_t cases) const {
  std::map<std::size_t, RowList> by_number;
  for (const std::size_t row : counted_rows(cases))
    by_number[row < groups.size() ? groups[row] : row].push_back(row);
  std::vector<RowList> all;
  for (auto& [number, rows] : by_number) all.push_back(std::move(rows));
  return all;
}

std::vector<int> Caveats::once_each(std::size_t cases) const {
  std::vector<int> times(cases);
  for (const std::size_t row : counted_rows(cases)) times[row] = 1;
  return times;
}

std::vector<Estimate> Caveats::estimate(
    std::size_t cases, const std::function<std::vector<double>(Times)>& statistics) const {
  const std::vector<RowList> all = counted_groups(cases);
  std::vector<int> times(cases);
  return bootstrap(all.size(), [&](Times drawn) {
    for (std::size_t group = 0; group < all.size(); ++group) {
      for (const std::size_t row : all[group]) times[row] = drawn[group];
    }
    return statistics(times);
  });
}

std::vector<std::string> Caveats::lines() const {
  std::vector<std::string> said;
  if (trained_count() > 0)
    said.push_back(concat("the model was trained on ", trained_count(), " of the cases, which ",
                          leaves_out ? "are left out of these means" : "flatter these means"));
  if (may_be_trained_on)
    said.emplace_back("it is not known whether the model's earlier training had any of the cases");
  if (is_fitted)
    said.emplace_back(
        "the release that made these scores chose components or thresholds on the same cases, "
        "which flatters them; train again for fair ones");
  if (ignored_share != 0)
    said.push_back(concat(
        "these scores are against partial labels: ",
        std::isnan(ignored_share) ? "some" : fixed(std::max(100 * ignored_share, 0.1), 1) + '%',
        " of the voxels are ignored, and so is any mistake there"));
  return said;
}

void Caveats::add(std::size_t count, const Caveats& more, std::size_t added) {
  trained_on.resize(count);
  append(trained_on, more.trained_on);
  if (groups.empty() || more.groups.empty()) {
    groups.clear();
  } else {
    append(groups, more.groups);
  }
  voxels.resize(count);
  append(voxels, more.voxels);
  references.resize(count);
  append(references, more.references);
  append_columns(columns, count, more.columns, added);
  leaves_out = leaves_out || more.leaves_out;
  may_be_trained_on = may_be_trained_on || more.may_be_trained_on;
  is_fitted = is_fitted || more.is_fitted;
  ignored_share = std::lerp(ignored_share, more.ignored_share,
                            static_cast<double>(added) / static_cast<double>(count + added));
}

}  // namespace voxtrain
