// Slices become a volume only if they are one regular stack. Names and instance numbers play no
// part.
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "dicom.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/image/voxel_types.hpp"

namespace voxtrain {
namespace {

/// Parallel slices of one size, from one series.
using Stack = std::vector<DicomSlice>;

/// Calls `visit(file)` for each file in and under `folder`, until it returns true.
bool any_file(const Path& folder, int depth, const std::function<bool(const Path&)>& visit) {
  return std::ranges::any_of(list_folder(folder), [&](const Path& entry) {
    if (!std::filesystem::is_directory(entry))
      return std::filesystem::is_regular_file(entry) && visit(entry);
    return depth > 0 && any_file(entry, depth - 1, visit);
  });
}
constexpr int deepest_folder = 8;

bool belong_together(const DicomSlice& a, const DicomSlice& b) {
  const auto is_close = [](const Point& one, const Point& other) {
    return length(one - other) <= 1e-3 * length(one);
  };
  return a.series == b.series && a.is_localizer == b.is_localizer && a.rows == b.rows &&
         a.columns == b.columns && is_close(a.along_row, b.along_row) &&
         is_close(a.down_column, b.down_column);
}

Point normal_of(const DicomSlice& slice) {
  const Point normal = cross(slice.along_row, slice.down_column);
  return 1 / length(normal) * normal;
}

std::string describe(const Stack& stack) {
  const Point normal = normal_of(stack.front());
  const int axis = std::ranges::max({0, 1, 2}, {}, [&](int i) { return std::abs(normal[i]); });
  return concat(counted(std::ssize(stack),
                        std::array{"sagittal slice", "coronal slice", "axial slice"}[axis]),
                " of ", stack.front().rows, 'x', stack.front().columns,
                stack.front().is_localizer ? " (a localizer)" : "");
}

/// All that a folder holds, or that belongs with one of its files.
struct Contents {
  explicit Contents(const Path& path) {
    const auto visit = [this](const Path& file) {
      add(file);
      return false;
    };
    if (std::filesystem::is_directory(path)) {
      any_file(path, deepest_folder, visit);
      return;
    }
    const DicomFile named = read_dicom_header(path);
    if (named.slices.size() != 1) {
      add(path);
      return;
    }
    any_file(std::filesystem::absolute(path).parent_path(), 0, visit);
    std::erase_if(stacks, [&](const Stack& stack) {
      return !belong_together(stack.front(), named.slices.front());
    });
    std::erase_if(unusable, [&](const auto& entry) {
      return entry.second.series != named.slices.front().series;
    });
  }

  void add(const Path& file) {
    DicomFile found = read_dicom_header(file);
    if (std::filesystem::is_empty(file)) empty_files.push_back(file);
    for (DicomSlice& slice : found.slices) {
      const auto stack = std::ranges::find_if(
          stacks, [&](const Stack& known) { return belong_together(known.front(), slice); });
      (stack == stacks.end() ? stacks.emplace_back() : *stack).push_back(std::move(slice));
    }
    if (!found.obstacle.empty()) unusable.emplace_back(file, std::move(found));
  }

  /// A slice that is lost from either end leaves no gap to notice.
  void check_complete(const Stack& stack) const {
    for (const auto& [file, found] : unusable) {
      require(!found.is_volume, file.string(), ": is a DICOM image ",
              found.obstacle.starts_with("a ") ? "that is " : "", found.obstacle,
              ", beside another series; put the one you want in a folder of its own, or give one "
              "of its files");
      require(found.series.empty() || found.series != stack.front().series, file.string(),
              ": is a slice ", found.obstacle, "; export the series again");
    }
    const Path& sound = stack.front().file;
    for (const Path& file : empty_files) {
      require(file.parent_path() != sound.parent_path() || file.extension() != sound.extension(),
              file.string(), ": is empty; copy it again, or remove it if it is no slice");
    }
  }

  std::vector<Stack> stacks;
  std::vector<std::pair<Path, DicomFile>> unusable;
  std::vector<Path> empty_files;
};

Stack find_stack(const Path& path) {
  Contents contents(path);
  std::vector<Stack>& stacks = contents.stacks;
  if (stacks.empty() && !contents.unusable.empty())
    fail(path.string(), ": its DICOM images are ", contents.unusable.back().second.obstacle,
         "; convert them to NIfTI with another tool");
  require(!stacks.empty(), path.string(),
          ": is not a scan in a format that voxtrain reads; give NIfTI, NRRD, MetaImage or a "
          "folder of DICOM images");

  // Scanners put scouts and single reference images beside a volume.
  const auto is_volume = [](const Stack& stack) {
    return stack.size() > 2 && !stack.front().is_localizer;
  };
  if (std::ranges::any_of(stacks, is_volume))
    std::erase_if(
        stacks, [](const Stack& stack) { return stack.size() == 1 || stack.front().is_localizer; });
  if (stacks.size() == 1) {
    contents.check_complete(stacks.front());
    return std::move(stacks.front());
  }
  std::vector<std::string> found;
  for (const Stack& stack : std::span(stacks).first(std::min<std::size_t>(stacks.size(), 8)))
    found.push_back(describe(stack));
  fail(path.string(), ": holds ", stacks.size(),
       " series or orientations, not one volume: ", join(found, ", "),
       "; put the one you want in a folder of its own, or give one of its files");
}

/// Sorts the stack along its normal.
Grid grid_of(Stack& stack, const Path& path) {
  const Point normal = normal_of(stack.front());
  require(std::isfinite(length(normal)), path.string(),
          ": its orientation or pixel spacing is zero; export the series again");
  require(stack.size() > 1, path.string(), ": has a single slice; give the whole series");
  std::ranges::stable_sort(stack, {},
                           [&](const DicomSlice& slice) { return dot(slice.position, normal); });
  std::vector<double> gaps;
  for (std::size_t i = 1; i < stack.size(); ++i)
    gaps.push_back(dot(stack[i].position - stack[i - 1].position, normal));
  const auto repeats = std::ranges::count_if(gaps, [](double gap) { return gap < 1e-3; });
  require(repeats == 0, path.string(), ": has repeated positions: ", stack.size(),
          " slices lie at ", counted(std::ssize(stack) - repeats, "position"),
          ", as several time points, echoes or copies would; keep one slice for each position");

  const DicomSlice& first = stack.front();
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

}  // namespace

bool holds_dicom(const Path& path) {
  const auto is_image = [](const Path& file) {
    try {
      const DicomFile found = read_dicom_header(file);
      return !found.slices.empty() || found.is_volume;
    } catch (const Error&) {
      return true;  // reading it will say what is wrong
    }
  };
  return std::filesystem::is_directory(path)
             ? any_file(path, deepest_folder, is_image)
             : std::filesystem::is_regular_file(path) && is_image(path);
}

Scan read_dicom(const Path& path) {
  Stack stack = find_stack(path);
  const Grid grid = grid_of(stack, path);
  const std::size_t area = voxels({1, grid.extent[1], grid.extent[2]});
  // File by file, so that each is decoded once.
  std::vector<std::size_t> order(stack.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t z) -> const Path& { return stack[z].file; });
  Volume<float> volume;
  DicomPixels pixels;
  const Path* decoded = nullptr;
  for (const std::size_t z : order) {
    const DicomSlice& slice = stack[z];
    if (decoded == nullptr || *decoded != slice.file)
      pixels = read_dicom_pixels(*(decoded = &slice.file));
    const VoxelType& type = *voxel_type_named(pixels.type);
    require(pixels.bytes.size() >= (slice.frame + 1) * area * type.bytes, slice.file.string(),
            ": has fewer pixels than its tags say; copy it again");
    if (volume.values.empty()) volume = Volume<float>(grid.extent);
    type.decode(&pixels.bytes[slice.frame * area * type.bytes], {slice.slope, slice.intercept},
                std::span(volume.values).subspan(z * area, area));
  }
  Scan scan(NiftiSpace::of(grid), pixels.type, path.string());
  scan.add(std::move(volume));
  return scan;
}

}  // namespace voxtrain
