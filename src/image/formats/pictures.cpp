#include "voxtrain/image/pictures.hpp"

#include <algorithm>
#include <fstream>

#include "voxtrain/base/error.hpp"
#include "voxtrain/dicom/dicom.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain {
namespace {

bool has_a_pictures_ending(const Path& file) {
  return std::ranges::count(std::array{".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif"},
                            lower_case(file.extension().string())) > 0;
}

/// Downloads are often named for another format than they are in.
Scan read_by_signature(const Path& file, const ScanOptions& options) {
  std::string start(2, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), 2);
  if (start == "II" || start == "MM") return read_tiff(file, options);
  constexpr std::size_t most_bytes = std::size_t{4} << 30U;
  const std::string bytes = read_text(file, most_bytes);
  if (bytes.starts_with("\x89PNG")) return read_png(bytes, file, options);
  if (bytes.starts_with("\xFF\xD8")) return read_jpeg(bytes, file, options);
  if (bytes.starts_with("GIF8")) return read_gif(bytes, file, options);
  require(bytes.starts_with("BM"), file.string(),
          bytes.empty() ? ": is empty" : ": is not PNG, JPEG, TIFF, BMP or GIF",
          "; copy it again, or save it as PNG");
  return read_bmp(bytes, file, options);
}

}  // namespace

std::optional<std::string> picture_stem(const Path& file) {
  if (has_a_pictures_ending(file)) return file.stem().string();
  if (!dicom::is_picture(file)) return std::nullopt;
  const std::string ending = lower_case(file.extension().string());
  return (ending == ".dcm" || ending == ".dicom" ? file.stem() : file.filename()).string();
}

VolumeFormat tiff_format() { return {{".tif", ".tiff"}, read_by_signature}; }

VolumeFormat picture_format() {
  return {{}, read_by_signature, [](const Path& path) {
            return has_a_pictures_ending(path) && !std::filesystem::is_directory(path);
          }};
}

}  // namespace voxtrain
