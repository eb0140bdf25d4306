// Folds for the cases that join a store.
#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "assign_folds.hpp"
#include "voxtrain/store/sources.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

/// The folds that a case trains in, and those that it is validated in.
using Sides = std::pair<std::uint32_t, std::uint32_t>;

class FoldExtender {
 public:
  FoldExtender(StoreIndex& index, std::size_t first_new)
      : index_(index), strata_(strata_of(index)) {
    for (std::size_t row = 0; row < first_new; ++row) remember(row);
  }

  [[nodiscard]] Sides held_out_in(std::optional<int> fold) const {
    const std::uint32_t bit = fold ? 1U << static_cast<unsigned>(*fold) : 0;
    return {(~0U >> static_cast<unsigned>(max_folds - index_.folds)) & ~bit, bit};
  }

  void place(std::size_t row, const std::optional<Sides>& chosen) {
    std::optional<Sides> sides = chosen;
    for (const auto& [key, relation] : keys_of(row)) {
      const auto known = first_with_.find(key);
      if (known == first_with_.end()) continue;
      const CaseRow& other = index_.rows[known->second];
      if (!sides) sides = {other.trains_in, other.validates_in};
      const bool leaks =
          ((sides->first & other.validates_in) | (sides->second & other.trains_in)) != 0;
      const std::string said = concat(index_.names[row], relation, index_.names[known->second]);
      require(!leaks || relation != of_a_group, said,
              ", but would be on the other side of a split; give it the same fold");
      if (relation != of_a_group)
        doubts.push_back(doubt_of({index_.names[row], index_.names[known->second]},
                                  Doubt::duplicates, are_duplicates,
                                  leaks ? on_both_sides : kept_together));
    }
    std::tie(index_.rows[row].trains_in, index_.rows[row].validates_in) =
        sides.value_or(held_out_in(emptiest_fold(row)));
    remember(row);
  }

  Doubts doubts;

 private:
  static constexpr std::string_view of_a_group = ": is in the group of ";

  [[nodiscard]] std::vector<std::pair<std::uint64_t, std::string_view>> keys_of(
      std::size_t row) const {
    std::vector<std::pair<std::uint64_t, std::string_view>> keys;
    if (!index_.groups.empty() && index_.groups[row] != 0)
      keys.emplace_back(index_.groups[row], of_a_group);
    if (!index_.fingerprints.hashes.empty())
      keys.emplace_back(index_.fingerprints.hashes[row], ": is a duplicate of ");
    return keys;
  }

  void remember(std::size_t row) {
    for (const auto& [key, relation] : keys_of(row)) first_with_.emplace(key, row);
    if (const std::uint32_t folds = index_.rows[row].validates_in; folds != 0) {
      ++sizes_[std::countr_zero(folds)];
      ++counts_[{std::countr_zero(folds), strata_[row]}];
    }
  }

  /// Of those that hold out any case, the one with the fewest of this kind.
  std::optional<int> emptiest_fold(std::size_t row) {
    if (sizes_.empty()) return std::nullopt;
    return std::ranges::min_element(sizes_, {},
                                    [&](const auto& entry) {
                                      return std::pair(counts_[{entry.first, strata_[row]}],
                                                       entry.second);
                                    })
        ->first;
  }

  StoreIndex& index_;
  std::vector<Stratum> strata_;
  std::map<std::uint64_t, std::size_t> first_with_;
  std::map<int, int> sizes_;
  std::map<std::pair<int, Stratum>, int> counts_;  ///< by fold and stratum
};

std::map<std::string, Sides> sides_in(const std::vector<FoldSplit>& splits, int folds) {
  std::map<std::string, Sides> sides;
  for (unsigned fold = 0; fold < std::min<std::size_t>(splits.size(), folds); ++fold) {
    for (const std::string& name : splits[fold].training) sides[name].first |= 1U << fold;
    for (const std::string& name : splits[fold].validation) sides[name].second |= 1U << fold;
  }
  return sides;
}

}  // namespace

Doubts extend_folds(StoreIndex& index, const Dataset& dataset,
                    const std::vector<const CaseFiles*>& cases, bool has_folds) {
  const std::size_t first = index.rows.size() - cases.size();
  FoldExtender extender(index, first);
  const std::map<std::string, Sides> listed = sides_in(dataset.splits, index.folds);
  for (std::size_t row = first; const CaseFiles* files : cases) {
    require(files->fold < index.folds, files->name, ": its fold is ", files->fold.value_or(0),
            ", and the store has folds 0 to ", index.folds - 1, "; give one of those");
    std::optional<Sides> chosen;
    if (has_folds &&
        (dataset.sources_with_folds.empty() || dataset.sources_with_folds.contains(files->source)))
      chosen = extender.held_out_in(files->fold);
    if (const auto found = listed.find(name_as_utf8(files->name)); found != listed.end())
      chosen = found->second;
    extender.place(row++, chosen);
  }
  return extender.doubts;
}

}  // namespace voxtrain
