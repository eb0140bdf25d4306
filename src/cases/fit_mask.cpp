#include "voxtrain/cases/fit_mask.hpp"

#include <algorithm>

#include "voxtrain/cases/grids.hpp"
#include "voxtrain/image/resample.hpp"

namespace voxtrain {
namespace {

/// The share of the mask's labelled voxels that lie beyond `grid`.
double share_outside(const Mask& mask, const Grid& grid) {
  double labelled = 0;
  double outside = 0;
  for_each_position(mask.grid.extent, [&](const Extent& at) {
    if (mask.values.at(at) == 0) return;
    ++labelled;
    outside += lies_within(grid, mask.grid.point_at(at)) ? 0 : 1;
  });
  return outside / std::max(labelled, 1.0);
}

ValueMask resampled(const Mask& mask, const Grid& grid) {
  std::vector<int> index_of(max_label_value + 1);
  for (const std::uint16_t value : mask.values.values) index_of[value] = 1;
  std::vector<std::uint16_t> values{0};
  for (int value = 1; value <= max_label_value; ++value) {
    if (index_of[value] == 0) continue;
    index_of[value] = static_cast<int>(values.size());
    values.push_back(value);
  }
  index_of[0] = 0;
  require(values.size() <= 256, mask.file.string(), ": has ", values.size(),
          " different values; check that it is a mask, not an image");
  Volume<Label> indices(mask.values.extent);
  std::ranges::transform(mask.values.values, indices.values.begin(),
                         [&](std::uint16_t value) { return index_of[value]; });
  ValueMask result(grid.extent);
  std::ranges::transform(regrid_labels(indices, mask.grid, grid).values, result.values.begin(),
                         [&](Label index) { return values[index]; });
  return result;
}

/// In its file's own orientation.
ValueMask stretched(const Mask& mask, const Extent& extent) {
  const ValueMask own = to_standard(mask.space.grid()).inverse().apply(mask.values);
  ValueMask result(extent);
  for_each_position(extent, [&](const Extent& at) {
    Extent from{};
    for (int axis = 0; axis < 3; ++axis)
      from[axis] = static_cast<int>((at[axis] + 0.5) * own.extent[axis] / extent[axis]);
    result.at(at) = own.at(from);
  });
  return result;
}

ValueMask padded(const Mask& mask, const Grid& grid) {
  const auto start = grid.position_of(mask.grid.origin);
  ValueMask result(grid.extent);
  for_each_position(mask.grid.extent, [&](Extent at) {
    const std::uint16_t value = mask.values.at(at);
    if (value == 0) return;
    for (int axis = 0; axis < 3; ++axis) at[axis] += static_cast<int>(std::lround(start[axis]));
    result.at(at) = value;
  });
  return result;
}

}  // namespace

void fit_mask(Mask& mask, const ScanPlace& place, const Path& other, const Reading& reading) {
  const NiftiSpace& space = place.space;
  if (lie_alike(mask.space, space)) return;
  const Grid grid = standard_grid(space);
  const bool has_its_shape = mask.space.extent == space.extent;
  const bool has_a_picture = mask.is_picture || place.is_picture;  // which has no place to compare
  const auto say = [&](Doubt::Kind kind, const auto&... parts) {
    mask.doubts.push_back(doubt_about(mask.file, kind, parts...));
  };
  if (place.tilted && mask.grid.matches(to_standard(*place.tilted).apply(*place.tilted))) {
    mask.values = regrid_values(mask.values, mask.grid, grid);  // as its image was
    mask.doubts.clear();
  } else if (has_a_picture && !has_its_shape) {
    const std::string sizes = concat("has ", show(mask.space.extent), " pixels, and ",
                                     other.string(), ' ', show(space.extent));
    require(mask.space.extent[0] == space.extent[0] || !may_have_other_axes(other),
            mask.file.string(), ": ", sizes,
            "; name the axes with --source-axes, such as zyx, xyz or cyx");
    require(mask.space.extent != Extent{1, space.extent[2], space.extent[1]}, mask.file.string(),
            ": ", sizes,
            ", so one of the two lies on its side; save the mask as viewers show the image");
    require(reading.resamples && mask.space.extent[0] == 1 && space.extent[0] == 1,
            mask.file.string(), ": ", sizes,
            "; save it at that size, or give --resample if it shows the same field");
    say(Doubt::resampled, sizes, "; it was stretched to fit");
    mask.values = to_standard(space.grid()).apply(stretched(mask, space.extent));
  } else if ((reading.trusts_indices || has_a_picture) && has_its_shape) {
    mask.values =
        to_standard(space.grid())
            .apply(to_standard(mask.space.grid()).inverse().apply(std::move(mask.values)));
    // The others were about the geometry that is now set aside.
    std::erase_if(mask.doubts,
                  [](const Doubt& doubt) { return doubt.kind != Doubt::odd_contours; });
  } else if (mask.grid.extent != grid.extent && mask.grid.is_on_lattice_of(grid) &&
             mask.grid.overlaps(grid) && share_outside(mask, grid) == 0) {
    say(mask.is_from_slicer ? Doubt::padded : Doubt::partial_mask, "covers ",
        show(mask.grid.extent), " of the ", show(grid.extent), " voxels of ", other.string(),
        "; the rest are taken for background",
        mask.is_from_slicer ? ""
                            : ", though nobody may have looked there; save it on the whole grid");
    mask.values = padded(mask, grid);
  } else {
    const char* or_else =
        has_its_shape ? "; if only its header is wrong, give --trust-indices" : "";
    check_resampling(mask.file, mask.grid, other, grid, reading, or_else);
    const double lost = share_outside(mask, grid);
    say(lost > 0 ? Doubt::lost_voxels : Doubt::resampled, "was resampled onto the grid of ",
        other.string(),
        lost > 0 ? concat(", and ", fixed(100 * lost, 1), "% of its label volume fell outside")
                 : "",
        or_else);
    mask.values = resampled(mask, grid);
  }
  mask.space = space;
  mask.grid = grid;
}

}  // namespace voxtrain
