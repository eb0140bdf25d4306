// The formats that libraries read for us.
#pragma once

#include <map>

#include "voxtrain/image/volume_format.hpp"

namespace voxtrain {

enum class ItkFormat : std::uint8_t { nrrd, meta, gipl };

/// How a TIFF file's pages divide into slices and channels.
struct PageOrder {
  int channels = 1;
  bool channels_alternate = false;  ///< rather than each following the other whole
};

/// From what ImageJ, OME or tifffile wrote in the file's description.
PageOrder page_order(const std::string& description, std::int64_t pages, const Path& file,
                     std::optional<bool> has_slices);
/// How many pages of so many values it promises, where the file may list only one.
double described_pages(const std::string& description, double page_values);

/// DICOM and ITK count millimetres to the left and the back.
inline Point from_lps(const Point& point) { return {-point[0], -point[1], point[2]}; }

/// What the text header of a NRRD or MetaImage file says beyond what ITK passes on.
class TextHeader {
 public:
  TextHeader(const Path& file, ItkFormat format);

  [[nodiscard]] double millimetres_per_unit() const;
  [[nodiscard]] std::vector<Segment> segments() const;
  /// Refuses a file whose voxels are fewer than `bytes` or fail their checksum. ITK would first
  /// allocate them all, and lets some such files pass. Returns how many more there are.
  [[nodiscard]] std::uint64_t check_payload(std::uint64_t bytes) const;
  [[nodiscard]] Doubts doubts() const;

 private:
  [[nodiscard]] std::string field(const std::string& name) const;

  Path file_;
  ItkFormat format_;
  std::map<std::string, std::string> fields_;
  std::uint64_t end_ = 0;
};

}  // namespace voxtrain
