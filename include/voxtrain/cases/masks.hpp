// From a mask's file to the indices of its labels, and back.
#pragma once

#include "voxtrain/cases/reading.hpp"
#include "voxtrain/dicom/contours.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/plan/labelling.hpp"

namespace voxtrain {

/// A mask with the values of the labels.
struct Mask : ScanPlace {
  Path file;
  Volume<std::uint16_t> values;
  /// Those that no label is named for, so that they keep the values that they have in the file.
  std::vector<Segment> unnamed;
  std::string description;
  Doubts doubts;
  bool had_overlaps = false;         ///< of structures, of which one had to give way
  bool is_from_slicer = false;       ///< which crops a mask to its labels
  std::vector<std::string> undrawn;  ///< those of the `undrawn_structures` that it lacks
};

/// A thing that reads or writes a mask on a scan's grid. Each has its own file in `formats/`.
class MaskFormat {
 public:
  virtual ~MaskFormat() = default;

  [[nodiscard]] virtual bool holds(const Path& file) const = 0;
  /// `scan` is that of its image, for a format that has no grid of its own. It may be null.
  [[nodiscard]] virtual Mask read(const Path& file, const Labelling& labelling,
                                  const ScanPlace* scan, const Reading& reading) const = 0;

  /// Of the files that it writes.
  [[nodiscard]] virtual const char* ending() const = 0;
  /// Refuses a scan whose masks it cannot write.
  virtual void check_writable(const ScanPlace& /*scan*/, const Path& /*source*/) const {}
  virtual void write(const Path& file, Volume<std::uint16_t> values, const Labelling& labelling,
                     const ScanPlace& scan, const std::string& stamp) const = 0;
  /// What `file` was written with; empty if that cannot be read.
  [[nodiscard]] virtual std::string stamp_of(const Path& file) const = 0;
  /// Whether a file of ours holds all else that it takes from the scan, as that now is.
  [[nodiscard]] virtual bool is_current(const Path& /*file*/, const ScanPlace& /*scan*/) const {
    return true;
  }
};

/// How the header of a predicted mask begins.
constexpr std::string_view prediction_stamp = "voxtrain model ";

/// A stamp is written with a checksum after it: of a volume's values, or of what contours take from
/// their scan.
std::string sealed_stamp(const std::string& stamp, std::uint32_t seal);
std::string without_seal(const std::string& description);

/// Whether voxtrain predicted it, and nobody is known to have changed it since.
bool is_bare_prediction(const Mask& mask);

/// A volume of label values, read from any format of scans and written as NIfTI.
const MaskFormat& label_volumes();
/// The same, written as PNG.
const MaskFormat& label_pictures();
// Each reads both kinds of DICOM's structures, and writes its own.
const MaskFormat& dicom_segmentations();
const MaskFormat& dicom_structure_sets();
/// Whether it is a folder of masks, each of one structure that it is named for.
bool is_structure_folder(const Path& path);
/// The structures of such a folder, or of DICOM's files; null for any other mask.
std::unique_ptr<Contours> structures_at(const Path& path, const Reading& reading = {});

/// What structures become where no labels are named: each keeps its number, if all can.
std::vector<RegionPlan> numbered_structures(const Contours& contours);
/// 3D Slicer's segments take the values of the labels that have their names.
Mask mask_from(Scan scan, const Path& file, const Labelling& labelling);

/// By the first format that holds the file.
Mask read_mask(const Path& file, const Labelling& labelling = {}, const ScanPlace* scan = nullptr,
               const Reading& reading = {});

/// Indices into the labels, or `ignored_label`.
Volume<Label> label_indices(const Mask& mask, const Labelling& labelling);

/// A mask that went through JPEG, or was resized smoothly, has greys around its edges that are no
/// labels. If it is black and white but for those, it becomes 0 and 255. Otherwise it is refused.
void harden_soft_edges(Mask& mask, const Labelling& labelling, bool is_lossy);

}  // namespace voxtrain
