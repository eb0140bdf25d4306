// DICOM files are read in dicom_files.cpp, and made into a volume in dicom_series.cpp. No tag that
// could identify a patient leaves the first, but for the series' UID, which is only compared.
#pragma once

#include <functional>

#include "readers.hpp"

namespace voxtrain {

struct DicomSlice {
  Path file;
  int frame = 0;
  std::string series;
  bool is_localizer = false;
  int rows = 0;
  int columns = 0;
  Point position{};   ///< of its first pixel
  Point along_row{};  ///< from one pixel to the next
  Point down_column{};
  double slope = 1;
  double intercept = 0;
};

struct DicomFile {
  std::vector<DicomSlice> slices;  ///< none if it is not a DICOM image that has a place
  std::string obstacle;            ///< why it has none, if it is an image all the same
  std::string series;
  bool is_volume = false;  ///< although it has that obstacle
};

DicomFile read_dicom_header(const Path& file);

/// A file's stored values, frame after frame.
struct DicomPixels {
  std::string_view type;
  Bytes bytes;
};

DicomPixels read_dicom_pixels(const Path& file);

}  // namespace voxtrain
