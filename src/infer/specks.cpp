#include "voxtrain/infer/specks.hpp"

#include <algorithm>
#include <map>

#include "voxtrain/image/components.hpp"

namespace voxtrain {

std::vector<Dropped> drop_specks(Segmented& predicted, const DataPlan& plan,
                                 const std::vector<SpeckRule>& rules, const Spacing& spacing) {
  if (rules.empty()) return {};
  const double voxel_millilitres = spacing[0] * spacing[1] * spacing[2] / 1000;
  const Components components(predicted.mask, values_of(rules));
  std::map<int, std::int64_t> largest;
  for (const auto& [value, count] : components.pieces())
    largest[value] = std::max(largest[value], count);

  std::map<int, Dropped> dropped;
  std::vector<bool> is_speck;
  for (const auto& [value, count] : components.pieces()) {
    const double millilitres = static_cast<double>(count) * voxel_millilitres;
    is_speck.push_back(2 * count < largest[value] &&
                       millilitres <
                           std::ranges::find(rules, value, &SpeckRule::value)->millilitres);
    if (!is_speck.back()) continue;
    Dropped& own = dropped[value];
    own = {value, own.pieces + 1, own.millilitres + millilitres};
  }

  const bool has_uncertainty = !predicted.uncertainty.values.empty();
  components.for_each_run([&](std::size_t piece, std::int64_t first, int count) {
    if (!is_speck[piece]) return;
    std::fill_n(&predicted.mask.values[first], count, 0);
    if (!has_uncertainty) return;
    Belief& belief = predicted.beliefs[plan.index_of(components.pieces()[piece].value) - 1];
    for (float& doubt : std::span(&predicted.uncertainty.values[first], count)) {
      doubt = 1 - doubt;  // as sure as it was of the label, so sure it is that this is wrong
      belief.predicted -= 1;
      belief.right -= doubt;
    }
  });
  std::vector<Dropped> all;
  for (const auto& [value, own] : dropped) all.push_back(own);
  return all;
}

}  // namespace voxtrain
