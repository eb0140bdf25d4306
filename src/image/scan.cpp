#include "voxtrain/image/scan.hpp"

#include <limits>

#include "readers.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/image/nifti.hpp"

namespace voxtrain {
namespace {

struct Ending {
  std::string_view text;
  std::optional<ItkFormat> format;  ///< none for NIfTI
};

constexpr std::array<Ending, 13> endings{{{".nii"},
                                          {".nii.gz"},
                                          {".hdr"},
                                          {".hdr.gz"},
                                          {".nrrd", ItkFormat::nrrd},
                                          {".nhdr", ItkFormat::nrrd},
                                          {".mha", ItkFormat::meta},
                                          {".mhd", ItkFormat::meta},
                                          {".gipl", ItkFormat::gipl},
                                          {".tif", ItkFormat::tiff},
                                          {".tiff", ItkFormat::tiff},
                                          {".img"},
                                          {".img.gz"}}};

const Ending* ending_of(const Path& file) {
  const std::string name = lower_case(file.filename().string());
  const auto* found = std::ranges::find_if(endings, [&](const Ending& ending) {
    return name.size() > ending.text.size() && name.ends_with(ending.text);
  });
  return found == endings.end() ? nullptr : found;
}

}  // namespace

Scan::Scan(const NiftiSpace& file_space, std::string_view type, const std::string& source)
    : space(file_space), voxel_type(type) {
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

std::string surplus_warning(const Path& file, std::uint64_t surplus) {
  return concat(
      file.string(), ": holds ", surplus,
      " bytes more than its header promises, which are not read; check its shape and type");
}

std::optional<std::string> scan_stem(const Path& file) {
  const Ending* ending = ending_of(file);
  if (ending == nullptr) return std::nullopt;
  const std::string name = file.filename().string();
  return name.substr(0, name.size() - ending->text.size());
}

Scan read_scan(const Path& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  require(!error, path.string(), ": cannot be read (", error.message(), "); check the path");

  check_not_special(path);

  const Ending* ending = is_directory(status) ? nullptr : ending_of(path);
  // Some scanners call their DICOM files .img.
  if (ending == nullptr || (is_nifti_voxel_file(path) && holds_dicom(path)))
    return read_dicom(path);
  return ending->format ? read_with_itk(path, *ending->format) : read_nifti(path);
}

}  // namespace voxtrain
