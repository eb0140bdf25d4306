#include "voxtrain/infer/specks.hpp"

#include <algorithm>
#include <map>

#include <functional>
#include "voxtrain/image/components.hpp"

namespace voxtrain {

namespace {

/// Of one label or region.
struct PieceRule {
  std::size_t scored = 0;
  /// Given a piece's voxels, those of the largest, and whether it is the first that has so many.
  std::function<bool(std::int64_t voxels, std::int64_t most, bool is_largest)> drops;
};

/// What a voxel is when it is no longer of that region.
int value_around(const std::vector<RegionPlan>& regions, std::size_t which) {
  for (std::size_t earlier = which; earlier-- > 0;) {
    if (std::ranges::count(regions[earlier].values, regions[which].painted) > 0)
      return regions[earlier].painted;
  }
  return 0;
}

/// Before it gets the `value`. Nested regions may each drop it.
void doubt_voxel(std::int64_t voxel, int value, const std::vector<RegionPlan>& regions,
                 Segmented& predicted, std::vector<bool>& is_doubted) {
  float& doubt = predicted.uncertainty.values[voxel];
  // As sure as it was of the label, so sure it is that this is wrong.
  if (!is_doubted[voxel]) doubt = 1 - doubt;
  is_doubted[voxel] = true;
  for (std::size_t which = 0; which < regions.size(); ++which) {
    const std::vector<int>& own = regions[which].values;
    if (std::ranges::count(own, predicted.mask.values[voxel]) == 0 ||
        std::ranges::count(own, value) > 0)
      continue;
    predicted.beliefs[which].predicted -= 1;
    predicted.beliefs[which].right -= doubt;
  }
}

/// `rules` are by the value that `components` gives a piece.
void apply_rules(const std::map<int, PieceRule>& rules, const Components& components,
                 const std::vector<RegionPlan>& regions, double voxel_millilitres,
                 Segmented& predicted, std::map<int, Dropped>& dropped,
                 std::vector<bool>& is_doubted) {
  const std::vector<Components::Piece>& pieces = components.pieces();
  std::map<int, const Components::Piece*> largest;
  for (const Components::Piece& piece : pieces) {
    const Components::Piece*& most = largest[piece.value];
    if (most == nullptr || piece.voxels > most->voxels) most = &piece;
  }
  std::vector<bool> goes;
  for (const Components::Piece& piece : pieces) {
    const PieceRule& rule = rules.at(piece.value);
    goes.push_back(
        rule.drops(piece.voxels, largest[piece.value]->voxels, &piece == largest[piece.value]));
    if (!goes.back()) continue;
    const int value = regions[rule.scored].painted;
    Dropped& own = dropped[value];
    own = {value, own.pieces + 1,
           own.millilitres + static_cast<double>(piece.voxels) * voxel_millilitres};
  }
  components.for_each_run([&](std::size_t piece, std::int64_t first, int count) {
    if (!goes[piece]) return;
    const std::size_t scored = rules.at(pieces[piece].value).scored;
    const int around = value_around(regions, scored);
    for (std::int64_t voxel = first; voxel < first + count && !is_doubted.empty(); ++voxel)
      doubt_voxel(voxel, around, regions, predicted, is_doubted);
    std::fill_n(&predicted.mask.values[first], count, around);
  });
}

}  // namespace

std::vector<Dropped> drop_specks(Segmented& predicted, const DataPlan& plan,
                                 const std::vector<SpeckRule>& rules, const Spacing& spacing) {
  const double voxel_millilitres = spacing[0] * spacing[1] * spacing[2] / 1000;
  const std::vector<RegionPlan> regions = plan.scored();
  std::map<int, Dropped> dropped;
  std::vector<bool> is_doubted(predicted.uncertainty.values.size());
  std::map<int, PieceRule> by_value;
  for (const SpeckRule& rule : rules)
    by_value[rule.value] = {static_cast<std::size_t>(plan.index_of(rule.value) - 1),
                            [=](std::int64_t voxels, std::int64_t most, bool /*is_largest*/) {
                              return 2 * voxels < most &&
                                     static_cast<double>(voxels) * voxel_millilitres <
                                         rule.millilitres;
                            }};
  if (!rules.empty())
    apply_rules(by_value, Components(predicted.mask, values_of(rules)), regions, voxel_millilitres,
                predicted, dropped, is_doubted);

  const double voxel_volume = plan.is_in_pixels() ? 1 : voxel_millilitres;
  for (std::size_t which = regions.size(); which-- > 0;) {
    const auto& [name, values, painted] = regions[which];
    const bool keeps_one = std::ranges::count(plan.post.keep_largest, name) > 0;
    const double least =
        plan.post.least_volume.contains(name) ? plan.post.least_volume.at(name) : 0;
    if (!keeps_one && least == 0) continue;
    const PieceRule rule{which, [=](std::int64_t voxels, std::int64_t /*most*/, bool is_largest) {
                           // A header's spacing is often a rounding less than what was meant.
                           return (keeps_one && !is_largest) ||
                                  static_cast<double>(voxels) * voxel_volume < least * (1 - 1e-6);
                         }};
    apply_rules({{values.front(), rule}}, Components(predicted.mask, values, true), regions,
                voxel_millilitres, predicted, dropped, is_doubted);
  }
  std::vector<Dropped> all;
  for (const auto& [value, own] : dropped) all.push_back(own);
  return all;
}

}  // namespace voxtrain
