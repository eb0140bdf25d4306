#include "voxtrain/cases/read_scan.hpp"

#include "voxtrain/base/error.hpp"
#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/cases/read_json.hpp"
#include "voxtrain/dicom/archive.hpp"
#include "voxtrain/dicom/series.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/image/pictures.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

Spacing spacing_in(const Path& file) {
  Spacing spacing{};
  read_json(read_as_utf8(file), file, {"spacing"},
            [&](const Json& json) { spacing = json.at("spacing"); });
  return spacing;
}

Scan placed_tiff(Scan scan, const Path& file, const Reading& reading) {
  const std::string stem = file.stem().string();
  Path beside = file.parent_path() / (stem + ".json");
  if (!std::filesystem::exists(beside))
    beside.replace_filename(without_channel(stem).value_or(stem) + ".json");
  const bool has_spacing = std::filesystem::exists(beside);
  const auto [z, y, x] =
      has_spacing ? spacing_in(beside) : reading.geometry.spacing.value_or(Spacing{1, 1, 1});
  Scan placed(
      NiftiSpace::of({.extent = scan.grid.extent, .steps = {{{0, 0, z}, {0, -y, 0}, {-x, 0, 0}}}}),
      scan.voxel_type, beside.string());
  placed.channels = std::move(scan.channels);
  placed.is_lossy = scan.is_lossy;
  placed.doubts = std::move(scan.doubts);
  if (!has_spacing && !reading.geometry.spacing)
    placed.doubts.push_back(doubt_about(
        file, Doubt::no_spacing, "has no ", beside.filename().string(),
        " beside it; its spacing is taken to be 1 mm; add that file, or give --source-spacing"));
  return placed;
}

}  // namespace

std::optional<std::string> picture_stem(const Path& file) {
  if (has_a_pictures_ending(file)) return file.stem().string();
  if (!is_dicom_picture(file)) return std::nullopt;
  const std::string ending = lower_case(file.extension().string());
  return (ending == ".dcm" || ending == ".dicom" ? file.stem() : file.filename()).string();
}

Scan read_scan(const Path& path, const ScanOptions& options) try {
  if (names_a_series(path)) return read_dicom(path, options);
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  require(!error, path.string(), ": cannot be read (", error.message(), "); check the path");
  check_not_special(path);
  // DICOM files may have any name, and some scanners call theirs .img.
  if (std::filesystem::is_directory(status) || (is_nifti_voxel_file(path) && holds_dicom(path)))
    return read_dicom(path, options);
  if (has_a_pictures_ending(path)) return read_by_signature(path, options);
  const VolumeFormat* format = format_of(path);
  return format != nullptr ? format->read(path, options) : read_dicom(path, options);
} catch (const std::bad_alloc&) {
  fail(path.string(), ": is too large for the memory; crop it, or give the job more");
}

Scan read_placed(const Path& file, const Reading& reading, std::size_t channel, bool as_mask) {
  if (const auto array = ArrayName::of(file))
    return reading.arrays->read_scan(*array, reading.geometry);
  std::optional<bool> has_slices;
  if (const std::string& axes = reading.geometry.axes;
      !axes.empty() || reading.geometry.expects_volumes)
    has_slices = axes.empty() || axes.find('z') != std::string::npos;
  Scan scan =
      read_scan(file, {reading.series, channel < reading.as_suv.size() && reading.as_suv[channel],
                       as_mask, reading.geometry.spacing.value_or(Spacing{1, 1, 1}), has_slices});
  if (scan.is_picture || !is_named_as_tiff(file)) return scan;
  return placed_tiff(std::move(scan), file, reading);
}

}  // namespace voxtrain
