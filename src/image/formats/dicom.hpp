// From a folder to a volume: dicom_header.cpp reads where each slice lies, dicom_folder.cpp chooses
// the stack, dicom_stack.cpp sorts it into channels and finds their grid, dicom_pixels.cpp and
// dicom_suv.cpp give real values, and dicom_series.cpp puts them together. No tag that could
// identify a patient leaves here, but for the UIDs that contours refer to.
#pragma once

#include <functional>
#include <set>

#include "readers.hpp"

namespace voxtrain::dicom {

/// What tells apart the slices at one position, weightiest first. One that is absent is 0.
inline constexpr std::array repeat_keys{
    "time point", "trigger time",       "echo time",        "inversion time",  "b-value",
    "image type", "acquisition number", "acquisition time", "instance number", "frame"};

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
  std::string units;
  std::string frame_of_reference;
  bool is_localizer = false;
  int rows = 0;
  int columns = 0;
  Point position{};   ///< of its first pixel
  Point along_row{};  ///< from one pixel to the next
  Point down_column{};
  int tiles_across = 1;  ///< in a mosaic, of which this is one
  int tile = 0;
  std::array<double, repeat_keys.size()> order{};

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
  bool is_picture = false;  ///< one frame, of a modality that makes no volumes
};

Header read_header(const Path& file);

class Frames;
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

/// For each slice, what turns its real values into body-weight SUV.
std::vector<double> suv_factors(const Stack& stack, const Path& path, Doubts& doubts);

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

/// A file's pixels, decoded.
struct Pixels {
  /// `values` has room for one frame.
  void real_values(int frame, int channel, std::span<float> values) const;
  bool operator==(const Pixels&) const = default;

  const VoxelType* type = nullptr;
  int channels = 1;
  Bytes bytes;                                  ///< [frame][pixel][channel]
  std::vector<std::vector<ValueRange>> ranges;  ///< by frame
  Remarks remarks;
};

Pixels read_pixels(const Path& file);

bool is_picture(const Path& file);
Scan read_picture(const Path& file, ScanOptions options);

}  // namespace voxtrain::dicom
