// Scans in any format that we read.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/base/files.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/image/grid.hpp"
#include "voxtrain/image/voxel_types.hpp"

namespace voxtrain {

/// Over all channels of a file.
constexpr std::int64_t max_scan_voxels = std::int64_t{1} << 32U;

/// The NIfTI header fields that place a file's voxels. A prediction copies them unchanged.
struct NiftiSpace {
  Extent extent{};
  std::array<double, 4> pixdim{1, 1, 1, 1};
  std::array<double, 6> quaternion{};  ///< b, c, d, then the offset
  std::array<double, 12> srow{};
  int qform_code = 0;
  int sform_code = 0;
  int units = 2;  ///< millimetres

  /// In the file's own axis order: from the sform if it is set and sound, else the qform, else
  /// pixdim. As in ITK, pixdim gives the spacing even where the sform has another.
  [[nodiscard]] Grid grid() const;
  /// What is missing, or said in two ways.
  [[nodiscard]] Doubts doubts(const std::string& source) const;
  /// Whether the two files' voxels lie alike by a form that both have, although `grid` may differ.
  [[nodiscard]] bool shares_a_form_with(const NiftiSpace& other) const;
  /// The same, with the qform and pixdim that ITK needs in order to open a file.
  [[nodiscard]] NiftiSpace for_any_reader() const;
  static NiftiSpace of(const Grid& grid);
};

/// A named structure in a mask that 3D Slicer wrote.
struct Segment {
  std::string name;
  int channel = 0;
  int value = 1;
};

/// Begins the name of a `Segment` that only says which label has which colour.
constexpr std::string_view colour_mark = "colour ";

/// The DICOM images that a channel came from, which contours refer to.
struct SourceSeries {
  struct Image {
    Path file;
    std::string sop_class;
    std::string instance;
    int frame = 0;     ///< from 1 in a file of several, and otherwise 0
    Point position{};  ///< of its first pixel
  };

  /// Of one image alone.
  [[nodiscard]] Grid grid_of(const Image& image) const {
    return {{1, rows, columns}, image.position, {normal, down_column, along_row}};
  }

  std::string uid;
  int rows = 0;
  int columns = 0;
  Point along_row{};
  Point down_column{};
  Point normal{};
  std::vector<Image> images;  ///< in the order of the normal
};

/// Where a scan lies: all that a mask needs to know of it.
struct ScanPlace {
  NiftiSpace space;
  Grid grid;
  std::string frame_of_reference;    ///< DICOM's
  std::vector<SourceSeries> series;  ///< by channel, if it is DICOM
  /// The slices' own grid, if they are evenly spaced but had to be resampled for their tilt.
  std::optional<Grid> tilted;
  /// One slice with no place in a patient. Its rows run along x, from the top down.
  bool is_picture = false;
};

/// What a user says about files that leave it open.
struct ScanOptions {
  std::string series;  ///< in a folder of several: its number, UID, or a part of its description
  bool as_suv = false;
  bool as_mask = false;            ///< a picture's palette is then only for show
  Spacing pixel_spacing{1, 1, 1};  ///< of a picture that has none
  std::optional<bool> has_slices;  ///< rather than channels, where a TIFF file may mean either
};

/// A file's voxels in our orientation, scaled to their real values.
struct Scan : ScanPlace {
  Scan() = default;
  /// Without channels, so far. `source` names the file in an error.
  Scan(const NiftiSpace& file_space, std::string_view type, const std::string& source);

  /// `channel` is in the file's own orientation.
  void add(Volume<float> channel);

  std::vector<Volume<float>> channels;
  int frames = 1;  ///< of a cine loop, which has the channels of each frame in turn
  std::string voxel_type;
  VoxelCoding coding;       ///< of a NIfTI file
  std::string description;  ///< likewise
  std::vector<Segment> segments;
  std::vector<Segment> colours;     ///< what masks with palettes must agree on; see `colour_mark`
  bool is_lossy = false;            ///< as JPEG is
  std::string modality;             ///< as DICOM has it, if known
  std::string units;                ///< likewise
  bool has_moved_channels = false;  ///< which came from files on other grids
  Doubts doubts;                    ///< each names the file
};

struct ScanShape {
  Extent extent{};
  int channels = 1;
};

/// Checks a file's `sizes`, which are fastest first, against the limits.
ScanShape shape_from(const std::vector<std::int64_t>& sizes, const std::string& source);

std::string itk_version();

}  // namespace voxtrain
