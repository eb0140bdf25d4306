// From a folder to a volume: dicom_header.cpp reads where each slice lies, dicom_folder.cpp chooses
// the stack, dicom_pixels.cpp gives real values, and dicom_series.cpp puts them together. No tag
// that could identify a patient is read, but for UIDs, which are only compared.
#pragma once

#include <set>

#include "readers.hpp"

namespace voxtrain::dicom {

struct Slice {
  Path file;
  int frame = 0;
  std::string series;
  std::string frame_of_reference;
  bool is_localizer = false;
  int rows = 0;
  int columns = 0;
  Point position{};   ///< of its first pixel
  Point along_row{};  ///< from one pixel to the next
  Point down_column{};

  [[nodiscard]] Point normal() const {
    const Point across = cross(along_row, down_column);
    return 1 / length(across) * across;
  }
};

struct Header {
  enum class Kind : std::uint8_t {
    foreign,   ///< not DICOM
    remnant,   ///< nothing but the start of a DICOM file, or zeros
    other,     ///< DICOM, but no grey image
    unplaced,  ///< a grey image with no place in the patient
    volume,    ///< several, which we cannot place
    slices,
  };
  Kind kind = Kind::foreign;
  std::vector<Slice> slices;
  std::string obstacle;  ///< why it has no slices, if it is an image all the same
  std::string series;
  std::string instance;
  bool is_original = false;
};

Header read_header(const Path& file);

/// Parallel slices of one size, from one series.
using Stack = std::vector<Slice>;

/// The one volume in a folder, or the one that a file belongs to.
Stack find_stack(const Path& path, Warnings& warnings);

/// From stored values to real ones: by a table if it has one, and otherwise by a line.
struct ValueRange {
  double first = -HUGE_VAL;
  double last = HUGE_VAL;
  double slope = 1;
  double intercept = 0;
  std::vector<double> table;

  bool operator==(const ValueRange&) const = default;
};

/// A file's pixels, decoded.
struct Pixels {
  /// `values` has room for one frame.
  void real_values(int frame, int channel, std::span<float> values) const;
  bool operator==(const Pixels&) const = default;

  const VoxelType* type = nullptr;
  int channels = 1;
  Bytes bytes;                                  ///< [frame][pixel][channel]
  std::vector<std::vector<ValueRange>> ranges;  ///< by frame
  std::set<std::string> remarks;                ///< for a warning about the series
};

Pixels read_pixels(const Path& file);

}  // namespace voxtrain::dicom
