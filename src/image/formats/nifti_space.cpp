// A NIfTI header can place its voxels in three ways, which need not agree.
#include <nifti1_io.h>

#include <cmath>

#include "voxtrain/image/scan.hpp"

namespace voxtrain {
namespace {

Grid in_millimetres(Grid grid, int units) {
  constexpr int metres = 1;
  constexpr int microns = 3;
  if (units != metres && units != microns) return grid;
  for (Point* point : {&grid.origin, grid.steps.data(), &grid.steps[1], &grid.steps[2]}) {
    for (double& coordinate : *point) coordinate *= units == metres ? 1e3 : 1e-3;
  }
  return grid;
}

Grid sform_grid(const NiftiSpace& space) {
  Grid grid{.extent = space.extent};
  for (std::size_t row = 0; row < 3; ++row) {
    for (std::size_t axis = 0; axis < 3; ++axis)
      grid.steps[axis][row] = space.srow[4 * row + 2 - axis];
    grid.origin[row] = space.srow[4 * row + 3];
  }
  return in_millimetres(grid, space.units);
}

Grid qform_grid(const NiftiSpace& space) {
  const bool is_set = space.qform_code > 0;
  const auto [b, c, d, x, y, z] = is_set ? space.quaternion : std::array<double, 6>{};
  const double rest = 1 - b * b - c * c - d * d;
  const double a = rest > 1e-7 ? std::sqrt(rest) : 0;  // below that, it is a half turn and rounding
  Grid grid{.extent = space.extent,
            .origin = {x, y, z},
            .steps = {{{2 * (b * d + a * c), 2 * (c * d - a * b), a * a + d * d - b * b - c * c},
                       {2 * (b * c - a * d), a * a + c * c - b * b - d * d, 2 * (c * d + a * b)},
                       {a * a + b * b - c * c - d * d, 2 * (b * c + a * d), 2 * (b * d - a * c)}}}};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const bool left_handed = axis == 0 && is_set && space.pixdim[0] < 0;
    for (double& coordinate : grid.steps[axis])
      coordinate *= std::abs(space.pixdim[3 - axis]) * (left_handed ? -1 : 1);
  }
  return in_millimetres(grid, space.units);
}

bool follows_sform(const NiftiSpace& space) {
  return space.sform_code > 0 && (space.qform_code <= 0 || sform_grid(space).is_sound());
}

/// Writers differ on what pixdim means under a shear, so there it overrules nothing.
bool pixdim_overrules_sform(const NiftiSpace& space) {
  const Grid sform = sform_grid(space);
  if (!follows_sform(space) || !qform_grid(space).is_sound() || !(sform.shear() < 1e-3))
    return false;
  return !std::ranges::equal(sform.spacing(), qform_grid(space).spacing(),
                             [](double a, double b) { return std::abs(a - b) <= 1e-3 * a; });
}

}  // namespace

Grid NiftiSpace::grid() const {
  if (!follows_sform(*this)) return qform_grid(*this);
  Grid grid = sform_grid(*this);
  if (!pixdim_overrules_sform(*this)) return grid;
  const Spacing spacing = qform_grid(*this).spacing();
  for (int axis = 0; axis < 3; ++axis)
    grid.steps[axis] = spacing[axis] / length(grid.steps[axis]) * grid.steps[axis];
  return grid;
}

Doubts NiftiSpace::doubts(const std::string& source) const {
  if (sform_code <= 0 && qform_code <= 0)
    return {doubt_about(source, Doubt::no_geometry,
                        "does not say how it lies in the patient; it is taken to be RAS; export it "
                        "again with its geometry")};
  Doubts found;
  if (pixdim_overrules_sform(*this)) {
    found.push_back(doubt_about(source, Doubt::header, "its sform gives voxels of ",
                                show(sform_grid(*this).spacing()), " and its pixdim ",
                                show(grid().spacing()), "; pixdim is used, as ITK and nnU-Net do"));
  }
  // A qform cannot shear, and near a half turn it is coarse, so small differences mean nothing.
  if (sform_code > 0 && qform_code > 0 &&
      !(follows_sform(*this) && grid().matches(qform_grid(*this), 1.0)))
    found.push_back(
        doubt_about(source, Doubt::header,
                    "its qform and sform disagree; the sform is used, unless it is flat"));
  return found;
}

bool NiftiSpace::shares_a_form_with(const NiftiSpace& other) const {
  if (to_standard(grid()) != to_standard(other.grid())) return false;
  if (follows_sform(*this) && follows_sform(other))
    return sform_grid(*this).matches(sform_grid(other));
  return qform_code > 0 && other.qform_code > 0 && qform_grid(*this).matches(qform_grid(other));
}

NiftiSpace NiftiSpace::for_any_reader() const {
  if (!follows_sform(*this)) return *this;
  const bool has_pixdim = qform_grid(*this).is_sound();
  if (has_pixdim && (qform_code > 0 || sform_grid(*this).shear() < 1e-6)) return *this;
  mat44 affine{};
  for (std::size_t i = 0; i < srow.size(); ++i)
    affine.m[i / 4][i % 4] = static_cast<float>(srow[i]);
  std::array<float, 6> turn{};
  std::array<float, 4> sizes{};
  auto& [b, c, d, x, y, z] = turn;
  auto& [handedness, across, along, up] = sizes;
  nifti_mat44_to_quatern(affine, &b, &c, &d, &x, &y, &z, &across, &along, &up, &handedness);
  NiftiSpace mended = *this;
  mended.qform_code = sform_code;
  std::ranges::copy(turn, mended.quaternion.begin());
  std::copy_n(sizes.begin(), pixdim_overrules_sform(*this) ? 1 : 4, mended.pixdim.begin());
  return mended;
}

NiftiSpace NiftiSpace::of(const Grid& grid) {
  const Spacing spacing = grid.spacing();
  NiftiSpace space{
      .extent = grid.extent, .pixdim = {1, spacing[2], spacing[1], spacing[0]}, .sform_code = 1};
  for (std::size_t row = 0; row < 3; ++row) {
    for (std::size_t axis = 0; axis < 3; ++axis)
      space.srow[4 * row + 2 - axis] = grid.steps[axis][row];
    space.srow[4 * row + 3] = grid.origin[row];
  }
  return space;
}

}  // namespace voxtrain
