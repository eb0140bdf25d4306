#pragma once

#include "voxtrain/image/scan.hpp"
#include "voxtrain/store/labelling.hpp"

namespace voxtrain {

/// A mask with the values of the labels.
struct Mask {
  Path file;
  NiftiSpace space;
  Grid grid;
  Volume<std::uint16_t> values;
  /// Those that no label is named for, so that they keep the values that they have in the file.
  std::vector<Segment> unnamed;
  std::string description;
  Warnings warnings;
};

/// A thing that reads or writes a mask on a scan's grid. Each has its own file in `formats/`.
class MaskFormat {
 public:
  virtual ~MaskFormat() = default;

  [[nodiscard]] virtual bool holds(const Path& file) const = 0;
  /// `scan` is that of its image, for a format that has no grid of its own. It may be null.
  [[nodiscard]] virtual Mask read(const Path& file, const Labelling& labelling,
                                  const NiftiSpace* scan) const = 0;

  /// Of the files that it writes.
  [[nodiscard]] virtual const char* ending() const = 0;
  /// `stamp` comes back as the mask's description.
  virtual void write(const Path& file, Volume<std::uint16_t> values, const Labelling& labelling,
                     const NiftiSpace& scan, const std::string& stamp) const = 0;
};

/// A volume of label values, read from any format of scans and written as NIfTI.
const MaskFormat& label_volumes();
/// 3D Slicer's segments take the values of the labels that have their names.
Mask mask_from(Scan scan, const Path& file, const Labelling& labelling);

/// By the first format that holds the file.
Mask read_mask(const Path& file, const Labelling& labelling = {}, const NiftiSpace* scan = nullptr);

}  // namespace voxtrain
