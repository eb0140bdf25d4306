// The attributes of a DICOM file that we read, through GDCM.
#pragma once

#include <gdcmDataSet.h>

#include "voxtrain/base/files.hpp"

namespace voxtrain::dicom {

/// As 0xGGGGEEEE.
enum class Tag : std::uint32_t {
  image_type = 0x00080008,
  instance_uid = 0x00080018,
  modality = 0x00080060,
  slice_spacing = 0x00180088,
  series_uid = 0x0020000e,
  position = 0x00200032,
  orientation = 0x00200037,
  frame_of_reference = 0x00200052,
  plane_position = 0x00209113,
  plane_orientation = 0x00209116,
  samples_per_pixel = 0x00280002,
  photometry = 0x00280004,
  frames = 0x00280008,
  rows = 0x00280010,
  columns = 0x00280011,
  pixel_spacing = 0x00280030,
  bits_allocated = 0x00280100,
  bits_stored = 0x00280101,
  is_signed = 0x00280103,
  intercept = 0x00281052,
  slope = 0x00281053,
  modality_lut = 0x00283000,
  lut_descriptor = 0x00283002,
  lut_data = 0x00283006,
  pixel_measures = 0x00289110,
  value_transformation = 0x00289145,
  real_world_mapping = 0x00409096,
  real_world_last = 0x00409211,
  real_world_table = 0x00409212,
  real_world_first = 0x00409216,
  real_world_intercept = 0x00409224,
  real_world_slope = 0x00409225,
  detectors = 0x00540022,
  shared_groups = 0x52009229,
  per_frame_groups = 0x52009230,
  float_pixels = 0x7fe00008,
  double_pixels = 0x7fe00009,
  pixel_data = 0x7fe00010,
};

inline gdcm::Tag gdcm_tag(Tag tag) { return gdcm::Tag(static_cast<std::uint32_t>(tag)); }

/// Each is empty, or 0, if the tag is absent.
std::span<const std::byte> bytes_in(const gdcm::DataSet& tags, Tag tag);
std::string text_in(const gdcm::DataSet& tags, Tag tag);
int short_in(const gdcm::DataSet& tags, Tag tag);
std::vector<gdcm::DataSet> items_in(const gdcm::DataSet& tags, Tag tag);
/// Of a tag that holds them as text.
std::vector<double> numbers_in(const gdcm::DataSet& tags, Tag tag, const Path& file);

/// Of a tag that holds them in binary.
template <class Value>
std::vector<Value> values_in(const gdcm::DataSet& tags, Tag tag) {
  const std::span<const std::byte> bytes = bytes_in(tags, tag);
  std::vector<Value> values(bytes.size() / sizeof(Value));
  std::copy_n(bytes.begin(), values.size() * sizeof(Value),
              reinterpret_cast<std::byte*>(values.data()));
  return values;
}

/// A frame's attributes are in its own functional groups, in the shared ones, or at the top.
class Frames {
 public:
  Frames(const gdcm::DataSet& top, Path file);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] bool have_own_groups() const { return std::ssize(own_) == count_; }
  /// The items of the sequence `group` that is nearest to the frame.
  [[nodiscard]] std::vector<gdcm::DataSet> items(int frame, Tag group) const;
  [[nodiscard]] std::vector<double> numbers(int frame, Tag group, Tag tag) const;

 private:
  [[nodiscard]] std::vector<const gdcm::DataSet*> nearest_first(int frame) const;

  const gdcm::DataSet& top_;
  Path file_;
  int count_;
  std::vector<gdcm::DataSet> shared_;
  std::vector<gdcm::DataSet> own_;
};

[[noreturn]] void fail_as_damaged(const Path& file);

}  // namespace voxtrain::dicom
