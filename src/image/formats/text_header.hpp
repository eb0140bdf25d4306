#pragma once

#include <map>

#include "voxtrain/image/scan.hpp"

namespace voxtrain {

enum class ItkFormat : std::uint8_t { nrrd, meta, gipl };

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
