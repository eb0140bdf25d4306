#include "voxtrain/image/pictures.hpp"

#include <algorithm>
#include <fstream>

#include "voxtrain/base/error.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain {

bool has_a_pictures_ending(const Path& file) {
  return std::ranges::count(std::array{".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif"},
                            lower_case(file.extension().string())) > 0;
}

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

VolumeFormat tiff_format() { return {{".tif", ".tiff"}, read_by_signature}; }

}  // namespace voxtrain
