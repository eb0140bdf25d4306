// The formats that libraries read for us.
#pragma once

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

enum class ItkFormat : std::uint8_t { nrrd, meta, gipl, tiff };

Scan read_with_itk(const Path& file, ItkFormat format);
Scan read_dicom(const Path& path);

/// DICOM and ITK count millimetres to the left and the back.
inline Point from_lps(const Point& point) { return {-point[0], -point[1], point[2]}; }

/// What the text header of a NRRD or MetaImage file says beyond what ITK passes on.
class TextHeader {
 public:
  TextHeader(const Path& file, ItkFormat format);

  [[nodiscard]] double millimetres_per_unit() const;
  /// Refuses a file whose voxels are fewer than `bytes` or fail their checksum. ITK would first
  /// allocate them all, and lets some such files pass.
  void check_payload(std::uint64_t bytes) const;

 private:
  [[nodiscard]] std::string field(const std::string& name) const;

  Path file_;
  std::vector<std::pair<std::string, std::string>> fields_;
  std::uint64_t end_ = 0;
};

}  // namespace voxtrain
