#pragma once
// The pages of a TIFF file, through libtiff.

#include <tiffio.h>

#include "voxtrain/base/handle.hpp"
#include "voxtrain/image/raster.hpp"

namespace voxtrain {

class TiffFile {
 public:
  explicit TiffFile(Path file);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  /// Of the largest size. Smaller ones are thumbnails, or the levels of a pyramid.
  [[nodiscard]] std::int64_t pages() const { return std::ssize(pages_) + unlisted_; }
  /// Its samples are as they are stored, but for inks and for a scale on which white is zero.
  Raster read(std::int64_t page, bool as_mask);

  std::string description;
  Doubts doubts;

 private:
  struct Layout;

  void check(bool is_sound) const;
  template <class Value>
  [[nodiscard]] Value tag(std::uint32_t number, Value otherwise = 0) const;
  void list_pages();
  void count_unlisted_pages();
  [[nodiscard]] Layout layout() const;
  void read_blocks(Raster& raster, const Layout& layout);
  void read_unlisted(Raster& raster, std::int64_t page) const;
  void read_as_rgb(Raster& raster) const;
  void interpret(Raster& raster, const Layout& layout, bool as_mask) const;

  Path file_;
  std::string error_;  ///< libtiff's first since the last page was found
  Handle<TIFF*, TIFFClose> tiff_;
  std::vector<std::uint64_t> pages_;  ///< where their tags lie
  /// ImageJ and tifffile may list only the first page, whose pixels those of the others follow.
  std::int64_t unlisted_ = 0;
};

/// How a TIFF file's pages divide into slices and channels.
struct PageOrder {
  int channels = 1;
  bool channels_alternate = false;  ///< rather than each following the other whole
};

/// From what ImageJ, OME or tifffile wrote in the file's description.
PageOrder page_order(const std::string& description, std::int64_t pages, const Path& file,
                     std::optional<bool> has_slices);
/// How many pages of so many values it promises, where the file may list only one.
double described_pages(const std::string& description, double page_values);

}  // namespace voxtrain
