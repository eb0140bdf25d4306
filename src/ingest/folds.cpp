#include "voxtrain/ingest/folds.hpp"

#include <algorithm>
#include <numeric>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/random.hpp"

namespace voxtrain {
namespace {

void deal_five_folds(StoreIndex& index) {
  index.folds = 5;
  std::vector<std::pair<std::uint64_t, std::size_t>> order;
  for (const std::string& name : index.names)
    order.emplace_back(Random(0).fork(name).bits(), order.size());
  std::ranges::sort(order);
  for (std::size_t turn = 0; turn < order.size(); ++turn) {
    CaseRow& row = index.rows[order[turn].second];
    row.validates_in = 1U << (turn % 5);
    row.trains_in = 0b11111U & ~row.validates_in;
  }
}

void follow_splits(StoreIndex& index, const std::vector<FoldSplit>& splits, const Path& file) {
  const auto mark = [&](const std::vector<std::string>& names, std::uint32_t CaseRow::* folds) {
    for (const std::string& name : names) {
      const auto found = std::ranges::lower_bound(index.names, name);
      if (found != index.names.end() && *found == name) {
        index.rows[found - index.names.begin()].*folds |= 1U << static_cast<unsigned>(index.folds);
        continue;
      }
      const bool was_skipped = std::ranges::any_of(index.skipped, [&](const std::string& problem) {
        return problem.starts_with(name + ": ");
      });
      require(was_skipped, file.string(), ": names the case ", name,
              ", which is not in the dataset; correct or remove the file");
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

}  // namespace

void assign_folds(StoreIndex& index, const std::vector<FoldSplit>& splits,
                  const Path& splits_file) {
  splits.empty() ? deal_five_folds(index) : follow_splits(index, splits, splits_file);
}

}  // namespace voxtrain
