// Objects that we derive from a scan.
#pragma once

#include <gdcmDataSet.h>

#include "voxtrain/image/contours.hpp"

namespace voxtrain::dicom {

/// Attributes by their keywords in the standard, which GDCM's dictionary turns into tags and types.
class Item {  // NOLINT(bugprone-exception-escape): GDCM asserts by throwing, also in a move
 public:
  Item& text(const char* keyword, std::string value);
  Item& numbers(const char* keyword, std::span<const double> values);
  Item& number(const char* keyword, double value) { return numbers(keyword, {&value, 1}); }
  Item& sequence(const char* keyword, const std::vector<Item>& items);
  Item& one(const char* keyword, const Item& item) { return sequence(keyword, {item}); }
  Item& code(const char* keyword, const char* value, const char* scheme, const char* meaning);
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
  DerivedObject(const ScanPlace& scan, const Path& file, const char* sop_class,
                const char* modality);

  /// In the object's character set.
  [[nodiscard]] std::string name_of(const Outlined& structure) const;
  void write(bool with_types);

  const SourceSeries& source;
  std::string study;
  std::string frame_of_reference;
  std::string date;
  std::string time;

 private:
  Path file_;
  bool is_utf8_ = true;
};

Volume<std::uint8_t> pixels_of(const Outlined& structure, const Volume<std::uint16_t>& mask);
/// The least between two of its images.
double slice_gap(const SourceSeries& series);

}  // namespace voxtrain::dicom
