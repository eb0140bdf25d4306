#include "voxtrain/image/scan.hpp"

#include <limits>

#include "voxtrain/base/error.hpp"
#include "voxtrain/dicom/archive.hpp"
#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {
namespace {

const std::vector<VolumeFormat>& volume_formats() {
  static const std::vector all{dicom_format(), nifti_format(), nrrd_format(),   meta_format(),
                               gipl_format(),  tiff_format(),  picture_format()};
  return all;
}

/// Zero if it has none of the format's.
std::size_t ending_length(const Path& file, const VolumeFormat& format) {
  const std::string name = lower_case(file.filename().string());
  for (const std::string_view ending : format.endings) {
    if (name.size() > ending.size() && name.ends_with(ending)) return ending.size();
  }
  return 0;
}

}  // namespace

Scan::Scan(const NiftiSpace& file_space, std::string_view type, const std::string& source)
    : ScanPlace{file_space}, voxel_type(type) {
  require(
      space.grid().is_sound(), source,
      ": its spacing or affine is zero, flat or not a number; export it again with its geometry");
  grid = to_standard(space.grid()).apply(space.grid());
}

void Scan::add(Volume<float> channel) {
  channels.push_back(to_standard(space.grid()).apply(std::move(channel)));
}

ScanShape shape_from(const std::vector<std::int64_t>& sizes, const std::string& source) {
  double count = 1;
  std::vector<std::int64_t> beyond_space;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    require(sizes[i] > 0 && sizes[i] <= std::numeric_limits<std::int16_t>::max(), source,
            ": its shape is ", join(sizes, "x"),
            ", and each side must be from 1 to 32767; export it again");
    count *= static_cast<double>(sizes[i]);
    if (i >= 3 && sizes[i] > 1) beyond_space.push_back(sizes[i]);
  }
  require(sizes.size() >= 3 && beyond_space.size() <= 1, source, ": its shape is ",
          join(sizes, "x"), "; give a 3-D volume, or a 4-D one whose last axis is channels");
  require(count <= static_cast<double>(max_scan_voxels), source, ": its shape is ",
          join(sizes, "x"), ", over the limit of ", max_scan_voxels, " voxels; crop or split it");
  return {{static_cast<int>(sizes[2]), static_cast<int>(sizes[1]), static_cast<int>(sizes[0])},
          beyond_space.empty() ? 1 : static_cast<int>(beyond_space.front())};
}

double reading_factor(std::string_view voxel_type) {
  const auto stored = static_cast<double>(voxel_type_named(voxel_type)->bytes);
  return (sizeof(float) + stored) / stored;
}

Doubt surplus_doubt(const Path& file, std::uint64_t surplus) {
  return doubt_about(
      file, Doubt::header, "holds ", surplus,
      " bytes more than its header promises, which are not read; check its shape and type");
}

std::optional<std::string> scan_stem(const Path& file) {
  const std::string name = file.filename().string();
  for (const VolumeFormat& format : volume_formats()) {
    if (const std::size_t length = ending_length(file, format); length > 0)
      return name.substr(0, name.size() - length);
  }
  return std::nullopt;
}

Scan read_scan(const Path& path, const ScanOptions& options) try {
  std::error_code error;
  if (names_a_series(path)) return dicom_format().read(path, options);
  static_cast<void>(std::filesystem::status(path, error));
  require(!error, path.string(), ": cannot be read (", error.message(), "); check the path");

  check_not_special(path);

  for (const VolumeFormat& format : volume_formats()) {
    if (format.claims != nullptr && format.claims(path)) return format.read(path, options);
  }
  for (const VolumeFormat& format : volume_formats()) {
    if (ending_length(path, format) > 0) return format.read(path, options);
  }
  return dicom_format().read(path, options);  // whose files may have any name
} catch (const std::bad_alloc&) {
  fail(path.string(), ": is too large for the memory; crop it, or give the job more");
}

}  // namespace voxtrain
