#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {
namespace {

/// Zero if it has none of the format's.
std::size_t ending_length(const Path& file, const VolumeFormat& format) {
  const std::string name = lower_case(file.filename().string());
  for (const std::string_view ending : format.endings) {
    if (name.size() > ending.size() && name.ends_with(ending)) return ending.size();
  }
  return 0;
}

}  // namespace

const VolumeFormat* format_of(const Path& file) {
  static const std::array all{nifti_format(), nrrd_format(), meta_format(), gipl_format(),
                              tiff_format()};
  for (const VolumeFormat& format : all) {
    if (ending_length(file, format) > 0) return &format;
  }
  return nullptr;
}

std::optional<std::string> scan_stem(const Path& file) {
  const VolumeFormat* format = format_of(file);
  if (format == nullptr) return std::nullopt;
  const std::string name = file.filename().string();
  return name.substr(0, name.size() - ending_length(file, *format));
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

}  // namespace voxtrain
