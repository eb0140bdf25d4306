// A folder with a binary mask for each structure, as TotalSegmentator writes.
#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/fit_mask.hpp"
#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cases/read_scan.hpp"
#include "voxtrain/dicom/series.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

/// Beside volumes, pictures are previews.
std::vector<std::pair<std::string, Path>> structure_files(const Path& folder) {
  std::vector<std::pair<std::string, Path>> files;
  for (const auto stem_of : {scan_stem, picture_stem}) {
    for (const Path& file : list_folder(folder)) {
      if (const auto stem = stem_of(file); stem && !is_nifti_voxel_file(file))
        files.emplace_back(name_as_utf8(*stem), file);
    }
    if (!files.empty()) break;
  }
  return files;
}

class StructureFolder final : public Contours {
 public:
  StructureFolder(const Path& folder, Reading reading) : reading_(std::move(reading)) {
    file = folder;
    lists_absent_ones = true;
    for (const auto& [name, path] : structure_files(folder)) {
      structures.push_back({name, static_cast<int>(structures.size()) + 1});
      files_.push_back(path);
    }
  }

  [[nodiscard]] std::optional<ScanPlace> own_place() const override {
    return ScanPlace(label_volumes().read(files_.front(), {}, nullptr, reading_));
  }

  void fill(std::size_t which, const ScanPlace& scan,
            const std::function<void(std::int64_t)>& mark) const override {
    Mask mask = label_volumes().read(files_[which], {}, &scan, reading_);
    fit_mask(mask, scan, "its scan", reading_);
    append(doubts_, mask.doubts);
    std::uint16_t inside = 0;
    for (std::int64_t voxel = 0; const std::uint16_t value : mask.values.values) {
      if (value != 0) {
        if (inside != 0 && value != inside)
          fail(mask.file.string(), ": has the values ", inside, " and ", value,
               ", and each file in a folder of masks is one structure; save it as 0 and 1, or "
               "give the file itself as the mask");
        inside = value;
        mark(voxel);
      }
      ++voxel;
    }
  }

  [[nodiscard]] Doubts doubts(std::span<const std::size_t> /*used*/,
                              const ScanPlace& /*scan*/) const override {
    return doubts_;
  }

 private:
  Reading reading_;
  std::vector<Path> files_;
  mutable Doubts doubts_;  ///< of the files that have been read
};

}  // namespace

bool is_structure_folder(const Path& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable) && !holds_dicom(path) &&
         !structure_files(path).empty();
}

std::unique_ptr<Contours> structures_at(const Path& path, const Reading& reading) {
  if (const auto file = contours_at(path)) return read_contours(*file);
  return is_structure_folder(path) ? std::make_unique<StructureFolder>(path, reading) : nullptr;
}

}  // namespace voxtrain
