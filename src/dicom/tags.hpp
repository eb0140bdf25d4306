// The attributes of a DICOM file that we read, through GDCM.
#pragma once

#include <gdcmDataSet.h>

#include <algorithm>
#include <optional>

#include "voxtrain/base/files.hpp"

namespace voxtrain::dicom {

/// As 0xGGGGEEEE. A private one has its usual block, and is found in whichever its maker reserved.
enum class Tag : std::uint32_t {
  character_set = 0x00080005,
  image_type = 0x00080008,
  sop_class = 0x00080016,
  instance_uid = 0x00080018,
  series_date = 0x00080021,
  acquisition_date = 0x00080022,
  acquisition_date_time = 0x0008002a,
  series_time = 0x00080031,
  acquisition_time = 0x00080032,
  modality = 0x00080060,
  manufacturer = 0x00080070,
  code_value = 0x00080100,
  long_code_value = 0x00080119,
  time_zone = 0x00080201,
  series_description = 0x0008103e,
  model_name = 0x00081090,
  referenced_series = 0x00081115,
  referenced_instances = 0x0008114a,
  referenced_instance = 0x00081155,
  referenced_frame = 0x00081160,
  source_images = 0x00082112,
  frame_type = 0x00089007,
  derivation = 0x00089124,
  complex_component = 0x00089208,
  ge_decay_time = 0x0009100d,
  patient_name = 0x00100010,
  patient_id = 0x00100020,
  patient_id_issuer = 0x00100021,
  sex = 0x00100040,
  height = 0x00101020,
  weight = 0x00101030,
  sequence_name = 0x00180024,
  cine_rate = 0x00180040,
  slice_thickness = 0x00180050,
  tube_voltage = 0x00180060,
  repetition_time = 0x00180080,
  echo_time = 0x00180081,
  inversion_time = 0x00180082,
  echo_number = 0x00180086,
  slice_spacing = 0x00180088,
  trigger_time = 0x00181060,
  frame_time = 0x00181063,
  frame_time_vector = 0x00181065,
  injection_time = 0x00181072,
  dose = 0x00181074,
  half_life = 0x00181075,
  injection_date_time = 0x00181078,
  imager_pixel_spacing = 0x00181164,
  kernel = 0x00181210,
  frame_duration = 0x00181242,
  flip_angle = 0x00181314,
  scanned_pixel_spacing = 0x00182010,
  ultrasound_regions = 0x00186011,
  region_format = 0x00186012,
  region_left = 0x00186018,
  region_top = 0x0018601a,
  region_right = 0x0018601c,
  region_bottom = 0x0018601e,
  region_units_x = 0x00186024,
  region_units_y = 0x00186026,
  region_step_x = 0x0018602c,
  region_step_y = 0x0018602e,
  frame_acquisition_date_time = 0x00189074,
  gradient = 0x00189076,
  inversion_times = 0x00189079,
  effective_echo_time = 0x00189082,
  b_value = 0x00189087,
  gradient_direction = 0x00189089,
  mr_timing = 0x00189112,
  echo = 0x00189114,
  mr_modifier = 0x00189115,
  diffusion = 0x00189117,
  cardiac = 0x00189118,
  frame_reference_date_time = 0x00189151,
  frame_acquisition_duration = 0x00189220,
  mr_frame_type = 0x00189226,
  spin_labelling = 0x00189251,
  spin_labelling_context = 0x00189257,
  ct_reconstruction = 0x00189314,
  ct_x_ray = 0x00189325,
  ct_frame_type = 0x00189329,
  ct_energy = 0x00189364,
  monoenergy = 0x0018937c,
  decay_date_time = 0x00189701,
  agent_number = 0x00189729,
  agent_usage = 0x00189737,
  pet_frame_type = 0x00189751,
  is_decay_corrected = 0x00189758,
  is_attenuation_corrected = 0x00189759,
  siemens_mosaic_tiles = 0x0019100a,
  siemens_b_value = 0x0019100c,
  siemens_gradient = 0x0019100e,
  ge_gradient_x = 0x001910bb,
  ge_gradient_y = 0x001910bc,
  ge_gradient_z = 0x001910bd,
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
  stack = 0x00209056,
  frame_content = 0x00209111,
  plane_position = 0x00209113,
  plane_orientation = 0x00209116,
  temporal_index = 0x00209128,
  cardiac_delay = 0x00209153,
  frame_acquisition_number = 0x00209156,
  dimension_indices = 0x00209157,
  converted_shared = 0x00209170,
  converted_per_frame = 0x00209171,
  cardiac_percentage = 0x00209241,
  respiratory_percentage = 0x00209245,
  respiratory = 0x00209253,
  respiratory_delay = 0x00209255,
  samples_per_pixel = 0x00280002,
  photometry = 0x00280004,
  frames = 0x00280008,
  rows = 0x00280010,
  columns = 0x00280011,
  pixel_spacing = 0x00280030,
  corrections = 0x00280051,
  bits_allocated = 0x00280100,
  bits_stored = 0x00280101,
  is_signed = 0x00280103,
  padding_value = 0x00280120,
  intercept = 0x00281052,
  slope = 0x00281053,
  rescale_type = 0x00281054,
  red_descriptor = 0x00281101,
  green_descriptor = 0x00281102,
  blue_descriptor = 0x00281103,
  red_table = 0x00281201,
  green_table = 0x00281202,
  blue_table = 0x00281203,
  locations_preserved = 0x0028135a,
  modality_lut = 0x00283000,
  lut_descriptor = 0x00283002,
  lut_data = 0x00283006,
  pixel_measures = 0x00289110,
  value_transformation = 0x00289145,
  pixel_properties = 0x00289443,
  siemens_image_header = 0x00291010,
  measurement_units = 0x004008ea,
  real_world_mapping = 0x00409096,
  real_world_last = 0x00409211,
  real_world_table = 0x00409212,
  real_world_first = 0x00409216,
  real_world_intercept = 0x00409224,
  real_world_slope = 0x00409225,
  ge_image_type = 0x0043102f,
  ge_b_value = 0x00431039,
  siemens_coil = 0x0051100f,
  radiopharmaceutical = 0x00540016,
  detectors = 0x00540022,
  slice_vector = 0x00540080,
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
  philips_b_value = 0x20011003,
  philips_phase = 0x20011008,
  philips_gradient_x = 0x200510b0,
  philips_gradient_y = 0x200510b1,
  philips_gradient_z = 0x200510b2,
  philips_b_number = 0x20051412,
  philips_gradient_number = 0x20051413,
  philips_label = 0x20051429,
  philips_volume_number = 0x20051596,
  image_plane_spacing = 0x30020011,
  structure_set_description = 0x30060006,
  referenced_frames = 0x30060010,
  referenced_studies = 0x30060012,
  referenced_rt_series = 0x30060014,
  contour_images = 0x30060016,
  rois = 0x30060020,
  roi_number = 0x30060022,
  roi_frame_of_reference = 0x30060024,
  roi_name = 0x30060026,
  roi_contours = 0x30060039,
  contours = 0x30060040,
  contour_type = 0x30060042,
  slab_thickness = 0x30060044,
  slab_offset = 0x30060045,
  contour_points = 0x30060046,
  source_planes = 0x3006004a,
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

/// The first of them, if there is one.
template <class Value>
std::optional<Value> first_in(const gdcm::DataSet& tags, Tag tag) {
  const std::vector<Value> values = values_in<Value>(tags, tag);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

/// How one frame was acquired, whether a functional group or the top of its file says so.
class FrameTags {
 public:
  FrameTags(const gdcm::DataSet& top, std::vector<gdcm::DataSet> groups)
      : top_(top), groups_(std::move(groups)) {}

  /// The nearest that has a value for the tag, or else the top.
  [[nodiscard]] const gdcm::DataSet& with(Tag tag) const;
  [[nodiscard]] std::string text(Tag tag) const { return text_in(with(tag), tag); }

 private:
  const gdcm::DataSet& top_;
  std::vector<gdcm::DataSet> groups_;
};

/// A frame's attributes are in its own functional groups, in the shared ones, or at the top.
class Frames {
 public:
  Frames(const gdcm::DataSet& top, Path file);

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] bool have_own_groups() const { return std::ssize(own_) == count_; }
  /// The items of the sequence `group` that is nearest to the frame.
  [[nodiscard]] std::vector<gdcm::DataSet> items(int frame, Tag group) const;
  [[nodiscard]] std::vector<double> numbers(int frame, Tag group, Tag tag) const;
  [[nodiscard]] FrameTags tags_of(int frame) const;

 private:
  [[nodiscard]] std::vector<const gdcm::DataSet*> nearest_first(int frame) const;

  const gdcm::DataSet& top_;
  Path file_;
  int count_;
  std::vector<gdcm::DataSet> shared_;
  std::vector<gdcm::DataSet> own_;
};

/// Refuses a file that is compressed in a way that is not read.
void check_compression(const Path& file);
[[noreturn]] void fail_as_damaged(const Path& file);

/// For text that is yet to be decoded, whose last byte may only look like a space.
inline std::string untrimmed_text_in(const gdcm::DataSet& tags, Tag tag) {
  const std::vector<char> bytes = values_in<char>(tags, tag);
  std::string text(bytes.begin(), std::ranges::find(bytes, '\0'));
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

}  // namespace voxtrain::dicom
