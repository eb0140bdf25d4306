#include "assign_folds.hpp"

#include <algorithm>
#include <set>

#include <ranges>
#include "voxtrain/base/random.hpp"
#include "voxtrain/store/sources.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

using Cases = std::vector<const CaseFiles*>;

struct Group {
  std::string name;
  std::vector<std::size_t> rows;
};

/// A case with no group is one of its own.
std::vector<Group> groups_of(const Cases& cases) {
  std::vector<Group> groups;
  std::map<std::string, std::size_t> places;
  for (std::size_t row = 0; row < cases.size(); ++row) {
    const std::string& group = cases[row]->group;
    const std::size_t place =
        group.empty() ? groups.size() : places.emplace(group, groups.size()).first->second;
    if (place == groups.size()) groups.push_back({group.empty() ? cases[row]->name : group});
    groups[place].rows.push_back(row);
  }
  return groups;
}

/// Sets of rows that may be of one patient although no group says so, each with what makes it seem
/// so.
std::vector<Group> likely_groups(const StoreIndex& index, const Cases& cases) {
  std::map<std::uint64_t, std::vector<std::size_t>> by_voxels;
  for (std::size_t row = 0; row < index.fingerprints.hashes.size(); ++row)
    by_voxels[index.fingerprints.hashes[row]].push_back(row);
  std::vector<Group> likely;
  for (const auto& [hash, rows] : by_voxels) {
    if (rows.size() == 1) continue;
    likely.push_back({are_duplicates, rows});
  }
  std::map<std::string, std::pair<std::set<std::string>, std::vector<std::size_t>>> by_name;
  for (std::size_t row = 0; row < cases.size(); ++row) {
    const std::string plain = plain_name(cases[row]->group);
    if (plain.empty()) continue;
    by_name[plain].first.insert(cases[row]->group);
    by_name[plain].second.push_back(row);
  }
  for (const auto& [plain, entry] : by_name) {
    if (entry.first.size() > 1)
      likely.push_back({"their groups are spelt differently, and look like one", entry.second});
  }
  std::ranges::sort(likely, {}, &Group::rows);
  return likely;
}

/// With those that share a likely group made one.
std::vector<Group> joined(std::vector<Group> groups, const std::vector<Group>& likely,
                          std::size_t rows) {
  std::vector<std::size_t> group_of(rows);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const std::size_t row : groups[i].rows) group_of[row] = i;
  }
  for (const Group& together : likely) {
    for (const std::size_t row : together.rows) {
      const std::size_t into = group_of[together.rows.front()];
      if (group_of[row] == into) continue;
      for (const std::size_t moved : std::exchange(groups[group_of[row]].rows, {})) {
        group_of[moved] = into;
        groups[into].rows.push_back(moved);
      }
    }
  }
  std::erase_if(groups, [](const Group& group) { return group.rows.empty(); });
  return groups;
}

void hold_out(StoreIndex& index, const Group& group, std::optional<int> fold) {
  for (const std::size_t row : group.rows) {
    index.rows[row].validates_in = fold ? 1U << static_cast<unsigned>(*fold) : 0;
    index.rows[row].trains_in =
        (~0U >> static_cast<unsigned>(max_folds - index.folds)) & ~index.rows[row].validates_in;
  }
}

/// Largest first, each group goes to the fold that has the least share of its strata so far. The
/// cases of a source with folds of its own keep those, and take their groups with them.
void deal_folds(StoreIndex& index, const std::vector<Group>& groups, const Dataset& dataset,
                const Cases& cases) {
  index.folds = 5;
  for (const CaseFiles* files : cases)
    index.folds = std::max(index.folds, files->fold.value_or(0) + 1);
  std::vector<std::tuple<std::int64_t, std::uint64_t, const Group*>> order;
  for (const Group& group : groups)
    order.emplace_back(-std::ssize(group.rows), Random(0).fork(group.name).bits(), &group);
  std::ranges::sort(order);
  const std::vector<Stratum> strata = strata_of(index);
  std::map<Stratum, double> totals;
  for (const Stratum& stratum : strata) ++totals[stratum];
  std::vector<std::map<Stratum, int>> counts(index.folds);
  std::vector<std::map<int, int>> by_source(index.folds);
  std::vector<std::size_t> sizes(index.folds);
  const auto has_own_fold = [&](std::size_t row) {
    return dataset.sources_with_folds.contains(cases[row]->source);
  };
  for (const auto& entry : order) {
    const Group& group = *std::get<const Group*>(entry);
    if (const auto given = std::ranges::find_if(group.rows, has_own_fold);
        given != group.rows.end()) {
      for (const std::size_t row : group.rows)
        hold_out(index, {.rows = {row}}, cases[has_own_fold(row) ? row : *given]->fold);
      continue;
    }
    const int fold = std::ranges::min(std::views::iota(0, index.folds), {}, [&](int candidate) {
      double share = 0;
      for (const std::size_t row : group.rows)
        share += counts[candidate][strata[row]] / std::pow(totals[strata[row]], 2);
      return std::tuple(share, by_source[candidate][strata[group.rows.front()].source],
                        sizes[candidate]);
    });
    for (const std::size_t row : group.rows) {
      ++counts[fold][strata[row]];
      ++by_source[fold][strata[row].source];
    }
    sizes[fold] += group.rows.size();
    hold_out(index, group, fold);
  }
}

void follow_column(StoreIndex& index, const Cases& cases) {
  for (const CaseFiles* files : cases)
    index.folds = std::max(index.folds, files->fold.value_or(0) + 1);
  for (std::size_t row = 0; row < cases.size(); ++row)
    hold_out(index, {.rows = {row}}, cases[row]->fold);
}

void follow_splits(StoreIndex& index, const std::vector<FoldSplit>& splits, const Path& file,
                   Doubts& doubts) {
  std::map<std::string, CaseRow*> rows;
  for (std::size_t i = 0; i < index.rows.size(); ++i)
    rows[name_as_utf8(index.names[i])] = &index.rows[i];
  for (const std::string& problem : index.skipped)
    rows.emplace(name_as_utf8(problem.substr(0, problem.find(": "))), nullptr);
  const auto mark = [&](const std::vector<std::string>& names, std::uint32_t CaseRow::* folds) {
    for (const std::string& name : names) {
      const auto found = rows.find(name);
      require(found != rows.end(), file.string(), ": names the case ", name,
              ", which is not in the dataset; correct or remove the file");
      if (found->second != nullptr)
        found->second->*folds |= 1U << static_cast<unsigned>(index.folds);
    }
  };
  for (const FoldSplit& split : splits) {
    mark(split.training, &CaseRow::trains_in);
    mark(split.validation, &CaseRow::validates_in);
    ++index.folds;
  }
  const auto leaking = std::ranges::count_if(
      index.rows, [](const CaseRow& row) { return (row.trains_in & row.validates_in) != 0; });
  if (leaking > 0)
    doubts.push_back(doubt_about(file, Doubt::folds, "has ", counted(leaking, "case"),
                                 " on both sides of a fold, which its scores will leave out"));
  const auto unused = std::ranges::count_if(
      index.rows, [](const CaseRow& row) { return (row.trains_in | row.validates_in) == 0; });
  if (unused > 0)
    doubts.push_back(doubt_about(file, Doubt::folds, "leaves out ", counted(unused, "case"),
                                 ", which only --fold all will use"));
}

}  // namespace

bool is_on_both_sides(const StoreIndex& index, const std::vector<std::size_t>& rows) {
  std::uint32_t trains_in = 0;
  std::uint32_t validates_in = 0;
  for (const std::size_t row : rows) {
    trains_in |= index.rows[row].trains_in;
    validates_in |= index.rows[row].validates_in;
  }
  return rows.size() > 1 && (trains_in & validates_in) != 0;
}

Doubts assign_folds(StoreIndex& index, const Dataset& dataset, const Cases& cases) {
  Doubts doubts;
  const std::vector<Group> groups = groups_of(cases);
  const std::vector<Group> likely = likely_groups(index, cases);
  const bool has_folds =
      std::ranges::any_of(cases, [](const CaseFiles* files) { return files->fold.has_value(); });
  if (!dataset.splits.empty()) {
    follow_splits(index, dataset.splits, dataset.splits_file, doubts);
    if (has_folds)
      doubts.push_back(doubt_about(dataset.splits_file, Doubt::folds,
                                   "gives the folds, so those in dataset.json are not used"));
  } else if (has_folds && dataset.sources_with_folds.size() == dataset.sources.size()) {
    follow_column(index, cases);
  } else {
    // With a single group, there would be nothing to train on.
    const std::vector<Group> fewer = joined(groups, likely, cases.size());
    deal_folds(index, fewer.size() > 1 ? fewer : groups, dataset, cases);
  }
  for (const Group& group : groups) {
    require(!is_on_both_sides(index, group.rows), dataset.splits_file.string(), ": puts the group ",
            group.name, " on both sides of a split; give all of a group's cases the same fold");
  }
  for (const auto& [likeness, rows] : likely) {
    std::vector<std::string> names;
    for (const std::size_t row : rows) names.push_back(cases[row]->name);
    doubts.push_back(doubt_of(names, Doubt::duplicates, likeness,
                              is_on_both_sides(index, rows) ? on_both_sides : kept_together));
  }
  return doubts;
}

}  // namespace voxtrain
