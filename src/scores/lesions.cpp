#include "voxtrain/scores/lesions.hpp"

#include <algorithm>
#include "region_shapes.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/image/components.hpp"

namespace voxtrain {
namespace {

/// The lesions of one label in one mask, and the runs of voxels that they are made of.
struct LesionRuns {
  struct Run {
    std::size_t lesion;
    std::int64_t first;
    std::int64_t end;
  };

  LesionRuns(const Flags& shape, const Box& box, const Lesion& blank) {
    const Components components(shape, {1});
    lesions.assign(components.pieces().size(), blank);
    std::vector<std::array<double, 3>> sums(lesions.size());
    components.for_each_run([&](std::size_t piece, std::int64_t first, int count) {
      runs.push_back({piece, first, first + count});
      lesions[piece].voxels += count;
      const Extent at = position_of(first, box.extent);
      for (int axis = 0; axis < 3; ++axis)
        sums[piece][axis] +=
            count * (box.start[axis] + at[axis] + (axis == 2 ? (count - 1) / 2.0 : 0));
    });
    for (std::size_t i = 0; i < lesions.size(); ++i) {
      for (int axis = 0; axis < 3; ++axis)
        lesions[i].centre[axis] =
            static_cast<float>(sums[i][axis] / static_cast<double>(lesions[i].voxels));
    }
  }

  std::vector<Lesion> lesions;
  std::vector<Run> runs;  ///< in the order of the voxels
};

void match_lesions(LesionRuns& first, LesionRuns& second) {
  auto ours = first.runs.begin();
  auto theirs = second.runs.begin();
  while (ours != first.runs.end() && theirs != second.runs.end()) {
    if (const std::int64_t shared =
            std::min(ours->end, theirs->end) - std::max(ours->first, theirs->first);
        shared > 0) {
      Lesion& one = first.lesions[ours->lesion];
      Lesion& other = second.lesions[theirs->lesion];
      one.shared += shared;
      other.shared += shared;
      one.largest_match = std::max(one.largest_match, other.voxels);
      other.largest_match = std::max(other.largest_match, one.voxels);
    }
    ++(ours->end < theirs->end ? ours : theirs);
  }
}

}  // namespace

std::vector<Lesion> find_lesions(std::int64_t case_index, const ValueMask& predicted,
                                 const ValueMask& reference, const Spacing& spacing,
                                 const Measuring& how) {
  std::vector<Lesion> all;
  for_each_region(predicted, reference, how, [&](const RegionShapes& shapes) {
    Lesion blank{.case_index = case_index,
                 .label = shapes.label,
                 .voxel_volume = spacing[0] * spacing[1] * spacing[2] / 1000};
    LesionRuns drawn(shapes.reference, shapes.box, blank);
    blank.is_predicted = 1;
    LesionRuns found(shapes.predicted, shapes.box, blank);
    match_lesions(drawn, found);
    for (LesionRuns* side : {&drawn, &found}) {
      std::ranges::stable_sort(side->lesions, std::greater{}, &Lesion::voxels);
      append(all, side->lesions);
    }
  });
  return all;
}

}  // namespace voxtrain
