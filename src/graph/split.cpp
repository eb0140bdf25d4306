#include "voxtrain/graph/split.hpp"

#include <algorithm>
#include <set>

namespace voxtrain {
namespace {

std::vector<ConvForward> convolutions_of(const Ops& ops) {
  std::vector<ConvForward> convolutions;
  for (const Op& op : ops) {
    if (const auto* conv = std::get_if<ConvForward>(&op)) convolutions.push_back(*conv);
    if (const auto* up = std::get_if<ConvDataGradient>(&op)) convolutions.push_back({*up});
  }
  return convolutions;
}

}  // namespace

Slices Split::slices_of(const Extent& whole, int which) const {
  const auto start_of = [&](int each) {
    return divide_up(whole[axis] * (units * each / parts), units);
  };
  return {axis, start_of(which), start_of(which + 1) - start_of(which)};
}

Box Split::box_of(const Extent& whole, int beyond) const {
  Box box{.extent = whole};
  if (!cuts(whole)) return box;
  const Slices slices = slices_of(whole, part);
  box.start[axis] = std::max(slices.first - beyond, 0);
  box.extent[axis] = std::min(slices.first + slices.count + beyond, whole[axis]) - box.start[axis];
  return box;
}

Tensor Split::own(Tensor whole, int beyond) const {
  whole.extent = box_of(whole.extent, beyond).extent;
  return whole;
}

double share_of_work(const Ops& ops, const Split& split) {
  constexpr int slices_for_halos = 2;  // what they cost, with their copies and their waits
  double all = 0;
  double busiest = 0;
  for (const ConvForward& conv : convolutions_of(ops)) {
    const Extent& extent = conv.output.extent;
    const int slices = split.slices_of(extent, split.parts - 1).count +
                       slices_for_halos * conv.padding[split.axis];
    all += flops_of(conv);
    busiest += flops_of(conv) * (split.cuts(extent) ? 1.0 * slices / extent[split.axis] : 1);
  }
  return busiest / all;
}

std::optional<Split> best_split(const Ops& ops, int parts, const std::vector<Extent>& aligned) {
  if (parts == 1) return Split();
  std::optional<Split> best;
  for (int axis = 0; axis < 3 && parts <= most_parts; ++axis) {
    std::set<int> sides{aligned.front()[axis]};
    for (const ConvForward& conv : convolutions_of(ops)) sides.insert(conv.output.extent[axis]);
    for (const int units : sides) {
      const Split split{.parts = parts, .axis = axis, .units = units};
      const bool aligns =
          split.cuts(aligned.front()) && std::ranges::all_of(aligned, [&](const Extent& extent) {
            return !split.cuts(extent) || extent[axis] % units == 0;
          });
      if (units >= parts && aligns &&
          (!best || share_of_work(ops, split) < share_of_work(ops, *best)))
        best = split;
    }
  }
  return best;
}

}  // namespace voxtrain
