// The attributes of a DICOM file that we read, through GDCM.
#pragma once

#include <gdcmDataSet.h>

#include <optional>

#include "voxtrain/base/files.hpp"

namespace voxtrain::dicom {

/// As 0xGGGGEEEE.
enum class Tag : std::uint32_t {
  image_type = 0x00080008,
  sop_class = 0x00080016,
  instance_uid = 0x00080018,
  series_date = 0x00080021,
  acquisition_date = 0x00080022,
  series_time = 0x00080031,
  acquisition_time = 0x00080032,
  modality = 0x00080060,
  manufacturer = 0x00080070,
  series_description = 0x0008103e,
  referenced_series = 0x00081115,
  ge_decay_time = 0x0009100d,
  patient_name = 0x00100010,
  patient_id = 0x00100020,
  patient_id_issuer = 0x00100021,
  sex = 0x00100040,
  height = 0x00101020,
  weight = 0x00101030,
  slice_thickness = 0x00180050,
  echo_time = 0x00180081,
  inversion_time = 0x00180082,
  slice_spacing = 0x00180088,
  trigger_time = 0x00181060,
  injection_time = 0x00181072,
  dose = 0x00181074,
  half_life = 0x00181075,
  injection_date_time = 0x00181078,
  imager_pixel_spacing = 0x00181164,
  frame_duration = 0x00181242,
  effective_echo_time = 0x00189082,
  b_value = 0x00189087,
  echo = 0x00189114,
  diffusion = 0x00189117,
  siemens_mosaic_tiles = 0x0019100a,
  siemens_b_value = 0x0019100c,
  study_uid = 0x0020000d,
  series_uid = 0x0020000e,
  series_number = 0x00200011,
  acquisition_number = 0x00200012,
  instance_number = 0x00200013,
  position = 0x00200032,
  orientation = 0x00200037,
  frame_of_reference = 0x00200052,
  temporal_position = 0x00200100,
  image_comments = 0x00204000,
  frame_content = 0x00209111,
  plane_position = 0x00209113,
  plane_orientation = 0x00209116,
  temporal_index = 0x00209128,
  samples_per_pixel = 0x00280002,
  photometry = 0x00280004,
  frames = 0x00280008,
  rows = 0x00280010,
  columns = 0x00280011,
  pixel_spacing = 0x00280030,
  bits_allocated = 0x00280100,
  bits_stored = 0x00280101,
  is_signed = 0x00280103,
  padding_value = 0x00280120,
  intercept = 0x00281052,
  slope = 0x00281053,
  rescale_type = 0x00281054,
  modality_lut = 0x00283000,
  lut_descriptor = 0x00283002,
  lut_data = 0x00283006,
  pixel_measures = 0x00289110,
  value_transformation = 0x00289145,
  siemens_image_header = 0x00291010,
  real_world_mapping = 0x00409096,
  real_world_last = 0x00409211,
  real_world_table = 0x00409212,
  real_world_first = 0x00409216,
  real_world_intercept = 0x00409224,
  real_world_slope = 0x00409225,
  radiopharmaceutical = 0x00540016,
  detectors = 0x00540022,
  units = 0x00541001,
  suv_type = 0x00541006,
  decay_correction = 0x00541102,
  frame_reference_time = 0x00541300,
  segmentation_type = 0x00620001,
  segments = 0x00620002,
  segment_number = 0x00620004,
  segment_label = 0x00620005,
  segment_identification = 0x0062000a,
  referenced_segment = 0x0062000b,
  most_fraction = 0x0062000e,
  siemens_decay_time = 0x00711022,
  structure_set_description = 0x30060006,
  referenced_frames = 0x30060010,
  referenced_studies = 0x30060012,
  referenced_rt_series = 0x30060014,
  rois = 0x30060020,
  roi_number = 0x30060022,
  roi_frame_of_reference = 0x30060024,
  roi_name = 0x30060026,
  roi_contours = 0x30060039,
  contours = 0x30060040,
  contour_type = 0x30060042,
  slab_thickness = 0x30060044,
  contour_points = 0x30060046,
  contour_data = 0x30060050,
  referenced_roi = 0x30060084,
  shared_groups = 0x52009229,
  per_frame_groups = 0x52009230,
  philips_suv_factor = 0x70531000,
  philips_activity_factor = 0x70531009,
  float_pixels = 0x7fe00008,
  double_pixels = 0x7fe00009,
  pixel_data = 0x7fe00010,
};

inline gdcm::Tag gdcm_tag(Tag tag) { return gdcm::Tag(static_cast<std::uint32_t>(tag)); }

/// A file's attributes but for its pixels. It must be DICOM.
gdcm::DataSet read_tags(const Path& file);
void silence_gdcm();
/// Such as "PatientWeight (0010,1030)".
std::string name_of(Tag tag);

/// Each is empty, or 0, if the tag is absent.
std::span<const std::byte> bytes_in(const gdcm::DataSet& tags, Tag tag);
std::string text_in(const gdcm::DataSet& tags, Tag tag);
int short_in(const gdcm::DataSet& tags, Tag tag);
std::vector<gdcm::DataSet> items_in(const gdcm::DataSet& tags, Tag tag);
/// Of a tag that holds them as text.
std::vector<double> numbers_in(const gdcm::DataSet& tags, Tag tag, const Path& file);

std::optional<double> number_in(const gdcm::DataSet& tags, Tag tag, const Path& file);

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
