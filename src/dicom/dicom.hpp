// From a folder to a volume: header.cpp reads where each slice lies, folder.cpp chooses
// the stack, repeats.cpp sorts it into channels, stack.cpp finds their grid,
// pixels.cpp and suv.cpp give real values, and series.cpp puts them together. No
// tag that could identify a patient leaves here, but for the UIDs that contours refer to.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "voxtrain/image/volume_format.hpp"

namespace voxtrain::dicom {

/// What tells apart the slices at one position, in the order in which it ranks their volumes.
struct Traits {
  enum Key : std::uint8_t {
    time_point,
    trigger_time,
    cardiac_phase,
    breathing_phase,
    echo_time,
    echo_number,
    inversion_time,
    b_value,
    complex_part,
    dixon_part,
    spin_label,
    flip_angle,
    repetition_time,
    energy,
    // These only count images.
    philips_volume,
    philips_b_number,
    philips_gradient,
    acquisition_number,
    acquisition_time,
    instance_number,
    frame_number,
    // These have no order of their own.
    gradient_x,
    gradient_y,
    gradient_z,
    image_type,
    kernel,
    sequence,
    coil,
    stack,
    first_dimension,
    keys = first_dimension + 5,
  };
  using Values = std::array<double, keys>;  ///< 0 for what is absent
};

struct Slice {
  Path file;
  int frame = 0;
  int frames = 1;  ///< in its file
  std::string sop_class;
  std::string instance;
  std::string series;
  std::string series_number;
  std::string description;  ///< of its series, which is only ever searched or shown by `inspect`
  std::string modality;
  std::string frame_of_reference;
  bool is_localizer = false;
  int rows = 0;
  int columns = 0;
  Point position{};   ///< of its first pixel
  Point along_row{};  ///< from one pixel to the next
  Point down_column{};
  int tiles_across = 1;  ///< in a mosaic, of which this is one
  int tile = 0;
  double thickness = 1;
  Traits::Values traits{};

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
    contours,  ///< RTSTRUCT or SEG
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
  bool is_picture = false;  ///< a cine loop, or one frame of a modality that makes no volumes
};

Header read_header(const Path& file);

/// Refuses a file that ends before its pixels do.
void check_is_whole(const Path& file);

class Frames;
class FrameTags;
Traits::Values traits_of(const FrameTags& tags, int frame);
/// The slices of a Siemens mosaic. Empty if its own tags for that are gone.
std::vector<Slice> tiles_of(Slice slice, const FrameTags& tags);
/// The first `count` numbers of an entry in Siemens's own header, if it has them.
std::optional<Point> siemens_vector(const FrameTags& tags, std::string_view name, int count);
/// Sets where `slice.frame` lies. False if it has no place in the patient.
bool place_frame(Slice& slice, const Frames& frames);

constexpr int deepest_folder = 8;

/// Calls `visit(file)` for each file in and under `folder`, until it returns true.
bool any_file(const Path& folder, int depth, const std::function<bool(const Path&)>& visit);

/// Twelve letters that stand for a UID.
std::string mark_of(const std::string& uid);
/// FOLDER/series=MARK, which names a series wherever under the folder its files lie.
Path cell_for(const Path& folder, const std::string& series);
std::optional<std::string> mark_in(const Path& cell);
/// With the damaged files that seem to be its own.
std::vector<Path> files_of_series(const Path& folder, int depth, const std::string& mark);

/// Parallel slices of one size, from one series.
using Stack = std::vector<Slice>;

/// The one volume in a folder, or the one that `series` names, or that a file belongs to.
Stack find_stack(const Path& path, const std::string& series, Doubts& doubts);

struct Holdings {
  std::vector<Stack> volumes;
  std::vector<Path> pictures;
  std::vector<Path> contours;
};

/// Of a whole tree. A damaged file is only named.
Holdings find_holdings(const Path& folder, Doubts& doubts);

/// A stack for each channel, all at the same positions and in the order of their normal.
std::vector<Stack> sort_into_channels(Stack stack, const Path& path, Doubts& doubts);

/// How a sorted stack lies.
struct Layout {
  Grid grid;               ///< regular, and without shear
  bool is_regular = true;  ///< the slices are the grid's
  std::optional<Grid> tilted;
};

Layout layout_of(const Stack& stack, const Path& path, Doubts& doubts);
/// From one value for each pixel of the stack to the voxels of a layout that is not regular.
Volume<float> resample_stack(const Volume<float>& slices, const Stack& stack, const Grid& grid);

/// Turns the real values of each stack's slices into body-weight SUV.
void convert_to_suv(std::vector<Volume<float>>& values, const std::vector<Stack>& stacks,
                    const Path& path, Doubts& doubts);

/// From stored values to real ones: by a table if it has one, and otherwise by a line.
struct ValueRange {
  double first = -HUGE_VAL;
  double last = HUGE_VAL;
  double slope = 1;
  double intercept = 0;
  std::vector<double> table;

  bool operator==(const ValueRange&) const = default;
};

/// For doubts about a series, each once.
using Remarks = std::set<std::pair<Doubt::Kind, std::string>>;

struct Units {
  /// Whether an SUV can be had from them.
  [[nodiscard]] bool are_quantitative() const;
  /// As `inspect` shows them.
  [[nodiscard]] std::string shown() const;
  bool operator==(const Units&) const = default;

  std::string name;      ///< as PET's Units has it, where that has a word for them
  std::string suv_type;  ///< likewise
  double factor = 1;     ///< for a prefix, as in kBq/ml
};

struct ValueScale {
  bool operator==(const ValueScale&) const = default;

  std::vector<ValueRange> ranges = {ValueRange()};
  Units units;
};

/// The modality's own transformation, or a real-world mapping that says more. Of several mappings,
/// `for_suv` takes that which is nearest to body-weight SUV.
ValueScale scale_of(const Frames& frames, int frame, bool for_suv, const Path& file,
                    Remarks& remarks);

/// A file's pixels, decoded.
struct Pixels {
  /// `values` has room for one frame.
  void real_values(int frame, int channel, std::span<float> values) const;
  bool operator==(const Pixels&) const = default;

  const VoxelType* type = nullptr;
  int channels = 1;
  Bytes bytes;                     ///< [frame][pixel][channel]
  std::vector<ValueScale> scales;  ///< by frame
  Remarks remarks;
};

Pixels read_pixels(const Path& file, bool for_suv = false);
/// One frame in RLE, into pixels that each have `samples` words of `width` bytes. False if it is
/// damaged.
bool unpack_rle(std::span<const std::byte> packed, int samples, int width,
                std::span<std::byte> frame);

Scan read_picture(const Path& file, ScanOptions options);

/// Checks that each element of a file ends within the one around it, since GDCM allocates whatever
/// a length says, and passes over some that are cut short. Returns where GDCM should start to read:
/// after the file's own header, if that names a syntax which its elements are not in.
std::optional<std::size_t> start_if_sound(std::string_view file);

}  // namespace voxtrain::dicom
