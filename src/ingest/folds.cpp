#include "voxtrain/ingest/folds.hpp"

#include <algorithm>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"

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

void hold_out(StoreIndex& index, const Group& group, std::optional<int> fold) {
  for (const std::size_t row : group.rows) {
    index.rows[row].validates_in = fold ? 1U << static_cast<unsigned>(*fold) : 0;
    index.rows[row].trains_in =
        (~0U >> static_cast<unsigned>(max_folds - index.folds)) & ~index.rows[row].validates_in;
  }
}

/// Largest first, each group goes to the fold that has the least share of its classes so far.
void deal_five_folds(StoreIndex& index, const std::vector<Group>& groups) {
  index.folds = 5;
  std::vector<std::tuple<std::int64_t, std::uint64_t, const Group*>> order;
  for (const Group& group : groups)
    order.emplace_back(-std::ssize(group.rows), Random(0).fork(group.name).bits(), &group);
  std::ranges::sort(order);
  const auto class_of = [&](std::size_t row) {
    return index.classes.empty() ? 0 : index.classes[row];
  };
  std::array<double, 256> totals{};
  for (std::size_t row = 0; row < index.rows.size(); ++row) ++totals[class_of(row)];
  std::array<std::array<int, 256>, 5> counts{};
  std::array<std::size_t, 5> sizes{};
  for (const auto& entry : order) {
    const Group& group = *std::get<const Group*>(entry);
    const int fold = std::ranges::min({0, 1, 2, 3, 4}, {}, [&](int candidate) {
      double share = 0;
      for (const std::size_t row : group.rows)
        share += counts[candidate][class_of(row)] / std::pow(totals[class_of(row)], 2);
      return std::pair(share, sizes[candidate]);
    });
    for (const std::size_t row : group.rows) ++counts[fold][class_of(row)];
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

void follow_splits(StoreIndex& index, const std::vector<FoldSplit>& splits, const Path& file) {
  std::map<std::string_view, CaseRow*> rows;
  for (std::size_t i = 0; i < index.rows.size(); ++i) rows[index.names[i]] = &index.rows[i];
  for (const std::string_view problem : index.skipped)
    rows.emplace(problem.substr(0, problem.find(": ")), nullptr);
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
    warn(file.string(), ": has ", counted(leaking, "case"),
         " on both sides of a fold, so its scores will flatter the model");
  const auto unused = std::ranges::count_if(
      index.rows, [](const CaseRow& row) { return (row.trains_in | row.validates_in) == 0; });
  if (unused > 0)
    warn(file.string(), ": leaves out ", counted(unused, "case"),
         ", which only --fold all will use");
}

void check_groups(const StoreIndex& index, const std::vector<Group>& groups, const Path& file) {
  for (const Group& group : groups) {
    std::uint32_t trains_in = 0;
    std::uint32_t validates_in = 0;
    for (const std::size_t row : group.rows) {
      trains_in |= index.rows[row].trains_in;
      validates_in |= index.rows[row].validates_in;
    }
    require(group.rows.size() == 1 || (trains_in & validates_in) == 0, file.string(),
            ": puts the group ", group.name,
            " on both sides of a split; give all of a group's cases the same fold");
  }
}

}  // namespace

void assign_folds(StoreIndex& index, const Dataset& dataset, const Cases& cases) {
  const std::vector<Group> groups = groups_of(cases);
  if (!dataset.splits.empty()) {
    follow_splits(index, dataset.splits, dataset.splits_file);
  } else if (std::ranges::any_of(cases,
                                 [](const CaseFiles* files) { return files->fold.has_value(); })) {
    follow_column(index, cases);
  } else {
    deal_five_folds(index, groups);
  }
  check_groups(index, groups, dataset.splits_file);
}

}  // namespace voxtrain
