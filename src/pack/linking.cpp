// Which patients of a dataset a store has already.
#include <algorithm>
#include <map>

#include "assign_folds.hpp"
#include "matching.hpp"

namespace voxtrain {
namespace {

using Renaming = std::map<std::uint64_t, std::uint64_t>;

bool is_new_in_a_group(const Listed& one) { return !one.row && one.group != 0; }

/// Where some of the store's groups are not listed, its hashes stay.
Doubts take_stored_hashes(StoreIndex& index, std::vector<Listed>& listed, const Renaming& to_ours) {
  Renaming to_stored;
  for (const auto& [stored, ours] : to_ours) to_stored.emplace(ours, stored);
  bool has_strangers = false;
  for (Listed& one : listed) {
    if (const auto found = to_stored.find(one.group); found != to_stored.end()) {
      one.group = found->second;
    } else if (one.row) {
      one.group = 0;
    } else {
      has_strangers = has_strangers || one.group != 0;
    }
  }
  if (!has_strangers) return {};
  index.group_key = "several";
  return {
      doubt_about(index.folder, Doubt::unlinked_groups,
                  "has its groups under another key, so a new case may fall in another fold "
                  "than its patient's earlier ones; name that key in VOXTRAIN_KEY_FILE, or list "
                  "the store's cases too, with their groups")};
}

/// A group that has lost its listed cases to another may be the same patient under a new name.
Doubts left_behind(const StoreIndex& index, const std::vector<Listed>& listed) {
  std::set<std::uint64_t> left;
  std::set<std::size_t> rows;
  for (const auto& [row, group] : listed) {
    if (!row || group == 0) continue;
    rows.insert(*row);
    if (index.groups[*row] != 0 && index.groups[*row] != group) left.insert(index.groups[*row]);
  }
  std::vector<std::string> names;
  for (std::size_t row = 0; row < index.groups.size(); ++row) {
    if (!rows.contains(row) && left.contains(index.groups[row])) names.push_back(index.names[row]);
  }
  if (names.empty()) return {};
  return {doubt_of(names, Doubt::unlinked_groups,
                   "shared a group with cases that now have another; list these too, with their "
                   "groups")};
}

/// Of the groups that have changed, those whose cases lie on both sides of a fold.
Doubts leaks_in(const StoreIndex& index, const std::vector<std::uint64_t>& groups_before) {
  std::map<std::uint64_t, std::vector<std::size_t>> members;
  for (std::size_t row = 0; row < index.groups.size(); ++row)
    members[index.groups[row]].push_back(row);
  members.erase(0);
  std::vector<std::string> names;
  for (const auto& [group, rows] : members) {
    const bool was_one = std::ranges::all_of(rows, [&, first = rows.front()](std::size_t row) {
      return groups_before[row] != 0 && groups_before[row] == groups_before[first];
    });
    if (was_one || !is_on_both_sides(index, rows)) continue;
    for (const std::size_t row : rows) names.push_back(index.names[row]);
  }
  if (names.empty()) return {};
  std::ranges::sort(names);
  return {doubt_of(names, Doubt::leak,
                   "share groups, but the store has them on both sides of a split, and its folds "
                   "stay; pack all the cases anew")};
}

}  // namespace

Doubts link_groups(StoreIndex& index, std::vector<Listed>& listed, const GroupKey& key) {
  if (index.group_key.empty()) key_groups(index, key);
  const bool had_groups = !index.groups.empty();
  index.groups.resize(index.rows.size());
  const std::vector<std::uint64_t> groups_before = index.groups;

  Renaming to_ours;
  for (const auto& [row, group] : listed) {
    if (row && group != 0 && index.groups[*row] != 0) to_ours.emplace(index.groups[*row], group);
  }
  Doubts doubts;
  if (index.group_key != key.id() && std::ranges::any_of(index.groups, [&](std::uint64_t group) {
        return group != 0 && !to_ours.contains(group);
      })) {
    doubts = take_stored_hashes(index, listed, to_ours);
  } else if (index.group_key != key.id()) {
    index.group_key = key.id();
    for (std::uint64_t& group : index.groups)
      group = to_ours.contains(group) ? to_ours[group] : group;
  }
  std::ranges::move(left_behind(index, listed), std::back_inserter(doubts));
  std::set<std::size_t> unlisted;
  for (std::size_t row = 0; row < index.rows.size(); ++row) {
    if (index.groups[row] == 0) unlisted.insert(row);
  }
  for (const auto& [row, group] : listed) {
    if (!row) continue;
    unlisted.erase(*row);
    if (group != 0) index.groups[*row] = group;
  }
  std::ranges::move(leaks_in(index, groups_before), std::back_inserter(doubts));

  const bool adds_groups = std::ranges::any_of(listed, is_new_in_a_group);
  if (adds_groups && !unlisted.empty())
    doubts.push_back(doubt_about(index.folder, had_groups ? Doubt::folds : Doubt::unlinked_groups,
                                 "has no group for ", counted(std::ssize(unlisted), "case"),
                                 ", so a new case may fall in another fold than its patient's "
                                 "earlier ones; list those too, with their groups"));
  const auto is_new = [](const Listed& one) { return !one.row; };
  const auto has_group = [](const Listed& one) { return one.group != 0; };
  if (had_groups && std::ranges::any_of(listed, is_new) && std::ranges::none_of(listed, has_group))
    doubts.push_back(
        doubt_about(index.folder, Doubt::unlinked_groups,
                    "has groups, and the new cases have none, so one may fall in another "
                    "fold than its patient's earlier ones; give them a column named group"));
  return doubts;
}

}  // namespace voxtrain
