// Objects that we derive from a scan.
#pragma once

#include <gdcmDataSet.h>

#include "../character_sets.hpp"
#include "voxtrain/dicom/contours.hpp"

namespace voxtrain::dicom {

/// Attributes by their keywords in the standard, which GDCM's dictionary turns into tags and types.
class Item {  // NOLINT(bugprone-exception-escape): GDCM asserts by throwing, also in a move
 public:
  Item& text(const char* keyword, std::string value);
  Item& numbers(const char* keyword, std::span<const double> values);
  Item& number(const char* keyword, double value) { return numbers(keyword, {&value, 1}); }
  Item& sequence(const char* keyword, const std::vector<Item>& items);
  Item& one(const char* keyword, const Item& item) { return sequence(keyword, {item}); }
  /// Of a type that is not text.
  template <class Value>
  Item& binary(const char* keyword, const std::vector<Value>& values) {
    return bytes(keyword, std::as_bytes(std::span(values)));
  }
  Item& word(const char* keyword, int value) {
    return binary(keyword, std::vector{static_cast<std::uint16_t>(value)});
  }

  gdcm::DataSet tags;

 private:
  Item& bytes(const char* keyword, std::span<const std::byte> value);
};

std::string new_uid();
Item reference_to(const SourceSeries::Image& image, bool with_frame = true);
/// One for each file of the series.
std::vector<Item> references_to(const SourceSeries& series);

/// A new series in the scan's study, made by this program.
class DerivedObject : public Item {
 public:
  /// It keeps the scan's character set if that can hold the texts of `structures`.
  DerivedObject(const ScanPlace& scan, std::span<const Outlined> structures, const Path& file,
                const char* sop_class, const char* modality);

  // Each is in the object's character set.
  [[nodiscard]] std::string encoded(const std::string& words) const;
  [[nodiscard]] Item item_for(const Concept& entry) const;
  /// Says whether any of the scan's images has been compressed with loss (PS3.3, C.8.20.2.2).
  void copy_losses();
  void write(bool with_types);

  const SourceSeries& source;
  std::string study;
  std::string frame_of_reference;
  std::string date;
  std::string time;

 private:
  void copy_patient(const gdcm::DataSet& original, std::span<const Outlined> structures);

  Path file_;
  CharacterSet letters_{""};
};

Volume<std::uint8_t> pixels_of(const Outlined& structure, const Volume<std::uint16_t>& mask);
/// The least between two of its images.
double slice_gap(const SourceSeries& series);
/// Whether its images are all that far apart.
bool has_even_gaps(const SourceSeries& series);

/// The row and the column of the pixel whose top left corner it is.
using PixelCorner = std::array<int, 2>;

/// Closed paths along the pixels' edges, around exactly those of one slice that are not zero. A
/// hole is joined to the path around it by a slit, so no path lies inside another, and readers that
/// unite them agree with those that take the odd ones.
std::vector<std::vector<PixelCorner>> outlines_of(const Volume<std::uint8_t>& slice);

/// Its own, or else one by its place in the list. In sRGB, from 0 to 255.
std::array<double, 3> colour_of(const Outlined& structure, std::size_t which);

/// As DICOM holds it (PS3.3, C.10.7.1.1).
std::vector<std::uint16_t> as_cielab(const std::array<double, 3>& colour);

}  // namespace voxtrain::dicom
