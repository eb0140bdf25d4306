// Slices become a volume only if they are one regular stack. Names and instance numbers play no
// part.
#include <cmath>
#include <numbers>
#include <numeric>

#include "dicom.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/image/nifti.hpp"

namespace voxtrain {
namespace {

using dicom::Slice;
using dicom::Stack;

/// Sorts the stack along its normal.
Grid grid_of(Stack& stack, const Path& path) {
  const Point normal = stack.front().normal();
  require(std::isfinite(length(normal)), path.string(),
          ": its orientation or pixel spacing is zero; export the series again");
  require(stack.size() > 1, path.string(), ": has a single slice; give the whole series");
  std::ranges::stable_sort(stack, {},
                           [&](const Slice& slice) { return dot(slice.position, normal); });
  std::vector<double> gaps;
  for (std::size_t i = 1; i < stack.size(); ++i)
    gaps.push_back(dot(stack[i].position - stack[i - 1].position, normal));
  const auto is_repeat = [](double gap) { return gap < 1e-3; };
  if (const std::size_t i = std::ranges::find_if(gaps, is_repeat) - gaps.begin(); i < gaps.size()) {
    fail(path.string(), ": has repeated positions: ", stack.size(), " slices lie at ",
         counted(std::ssize(stack) - std::ranges::count_if(gaps, is_repeat), "position"),
         ", such as ", stack[i].file.filename().string(), " and ",
         stack[i + 1].file.filename().string(),
         ", as several time points or echoes would; keep one slice for each position");
  }

  const Slice& first = stack.front();
  Point step = 1.0 / static_cast<double>(gaps.size()) * (stack.back().position - first.position);
  const double degrees =
      std::atan2(length(cross(step, normal)), dot(step, normal)) * 180 / std::numbers::pi;
  require(degrees < 0.5, path.string(), ": has a gantry tilt of ", fixed(degrees, 1),
          " degrees; export an untilted reconstruction, or correct it with a converter such as "
          "dcm2niix");
  // Positions are written with few digits.
  const double slack = 0.1 * length(step);
  for (std::size_t i = 0; i < stack.size(); ++i) {
    require(
        length(stack[i].position - first.position - static_cast<double>(i) * step) <= slack,
        path.string(), ": has uneven gaps between its slices, from ",
        fixed(std::ranges::min(gaps), 2), " to ", fixed(std::ranges::max(gaps), 2),
        " mm; add the missing slices, or resample the series with a converter such as dcm2niix");
  }
  // Other programs refuse an affine with any shear, so what is only rounding is taken out.
  if (length(cross(step, normal)) * static_cast<double>(gaps.size()) < 0.01)
    step = dot(step, normal) * normal;
  return {shape_from({first.columns, first.rows, std::ssize(stack)}, path.string()).extent,
          first.position,
          {step, first.down_column, first.along_row}};
}

Scan read_dicom(const Path& path) {
  Warnings warnings;
  Stack stack = dicom::find_stack(path, warnings);
  const Grid grid = grid_of(stack, path);
  check_memory(2.0 * sizeof(float) * static_cast<double>(voxels(grid.extent)), path.string(),
               "reading it");
  const std::size_t area = voxels({1, grid.extent[1], grid.extent[2]});
  // File by file, so that each is decoded once.
  std::vector<std::size_t> order(stack.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t z) -> const Path& { return stack[z].file; });
  std::vector<Volume<float>> channels;
  std::set<std::string> remarks;
  dicom::Pixels pixels;
  const Path* decoded = nullptr;
  for (const std::size_t z : order) {
    const Slice& slice = stack[z];
    if (decoded == nullptr || *decoded != slice.file) {
      pixels = dicom::read_pixels(slice.file);
      while (decoded == nullptr && std::ssize(channels) < pixels.channels)
        channels.emplace_back(grid.extent);
      require(std::ssize(channels) == pixels.channels, path.string(),
              ": has both grey and coloured slices; export the series again");
      remarks.merge(pixels.remarks);
      decoded = &slice.file;
    }
    for (int channel = 0; channel < pixels.channels; ++channel)
      pixels.real_values(slice.frame, channel,
                         std::span(channels[channel].values).subspan(z * area, area));
  }
  // A palette of greys makes one channel.
  if (channels.size() == 3 && channels[0].values == channels[1].values &&
      channels[0].values == channels[2].values)
    channels.resize(1);

  Scan scan(NiftiSpace::of(grid), pixels.type->name, path.string());
  for (Volume<float>& channel : channels) scan.add(std::move(channel));
  scan.frame_of_reference = stack.front().frame_of_reference;
  scan.warnings = std::move(warnings);
  for (const std::string& remark : remarks) scan.warnings.push_back(path.string() + ": " + remark);
  return scan;
}

/// Some scanners call their files .img.
bool is_surely_dicom(const Path& path) {
  return std::filesystem::is_directory(path) || (is_nifti_voxel_file(path) && holds_dicom(path));
}

}  // namespace

VolumeFormat dicom_format() { return {{}, read_dicom, is_surely_dicom}; }

}  // namespace voxtrain
