// Structures as DICOM keeps them: outlines in an RTSTRUCT, or frames of pixels in a SEG.
#pragma once

#include <functional>
#include <memory>

#include "voxtrain/image/scan.hpp"
#include "voxtrain/image/structure_tags.hpp"

namespace voxtrain {

struct Drawn {
  std::string name;
  int number = 0;
  bool is_blank = false;          ///< nothing is drawn for it but points and open lines
  bool has_garbled_name = false;  ///< which is not in the character set that the file names
};

class Contours {
 public:
  virtual ~Contours() = default;

  /// Calls `mark(voxel)` for the voxels of `scan.grid` whose centres lie in structure `which`.
  virtual void fill(std::size_t which, const ScanPlace& scan,
                    const std::function<void(std::int64_t)>& mark) const = 0;
  /// What is doubtful in putting the structures `used` on that grid.
  [[nodiscard]] virtual Doubts doubts(std::span<const std::size_t> used,
                                      const ScanPlace& scan) const = 0;
  /// Where they lie if their scan is not given.
  [[nodiscard]] virtual std::optional<ScanPlace> own_place() const {
    if (!grid) return std::nullopt;
    return ScanPlace{.space = NiftiSpace::of(*grid),
                     .grid = to_standard(*grid).apply(*grid),
                     .is_picture = is_picture};
  }

  Path file;
  std::vector<Drawn> structures;
  std::string frame_of_reference;
  std::vector<std::string> series;  ///< that they were drawn on
  std::optional<Grid> grid;         ///< a SEG's own
  bool is_picture = false;          ///< so that its grid has no place in a patient
  bool lists_absent_ones = false;   ///< so that a structure may well hold no voxel
  std::string description;
};

/// The RTSTRUCT or SEG that `path` is, or that it is a folder of and nothing else.
std::optional<Path> contours_at(const Path& path);
std::unique_ptr<Contours> read_contours(const Path& file);

/// Some values of a mask, as one structure.
struct Outlined {
  std::string name;
  int number = 0;
  std::vector<int> values;
  StructureTags tags;
};

/// As much of a name as DICOM can hold.
std::string as_structure_name(const std::string& name);

/// A checksum of all that contours take from a scan's files: its patient, its study and its UIDs.
std::uint32_t source_checksum(const ScanPlace& scan);

// Each refers to the first series of `scan`, on whose own pixels it lies, and carries its patient
// and its study. `mask` is on `scan.grid`.
void write_seg(const Path& file, const Volume<std::uint16_t>& mask,
               std::span<const Outlined> structures, const ScanPlace& scan,
               const std::string& description);
void write_rtstruct(const Path& file, const Volume<std::uint16_t>& mask,
                    std::span<const Outlined> structures, const ScanPlace& scan,
                    const std::string& description);

}  // namespace voxtrain
