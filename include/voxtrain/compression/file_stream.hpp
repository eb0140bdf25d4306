// Inflating with zlib, for data whose size is not known or not to be trusted.
#pragma once

#include <cstdint>
#include <functional>
#include <istream>

#include "voxtrain/base/files.hpp"
#include "voxtrain/base/handle.hpp"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace voxtrain {

/// Refuses a file that goes on for `surplus` bytes after its voxels, if that is over the limit.
void check_surplus(const Path& file, std::uint64_t surplus);

/// Reads a file, through gzip if it has that signature.
class FileStream {
 public:
  explicit FileStream(const Path& file);

  [[nodiscard]] const Path& file() const { return file_; }
  /// Lengthens `bytes` to `size`, or as far as the file goes. It grows as data arrives, so a header
  /// that promises more than the file holds costs nothing.
  template <class Vector>
  void extend(Vector& bytes, std::size_t size) {
    constexpr std::size_t block = std::size_t{4} << 20U;
    for (std::size_t count = 1; count > 0 && bytes.size() < size;) {
      const std::size_t had = bytes.size();
      bytes.resize(std::min(size, had + block));
      count = read(std::span(bytes).subspan(had));
      bytes.resize(had + count);
    }
  }
  /// Going back in a gzip stream means reading it again from the start.
  void seek(std::uint64_t offset);
  /// Reads to the end, where gzip's checksum is, and returns how many bytes that took.
  std::uint64_t verify();

 private:
  /// Returns how many it could.
  std::size_t read(std::span<std::byte> bytes);
  static int close(gzFile_s* stream);

  Path file_;
  bool is_cut_ = false;
  Handle<gzFile_s*, close> stream_;
};

enum class Inflation : std::uint8_t { whole, cut, damaged };

/// Of one stream that lies within a file: in gzip's or zlib's wrapper, or else bare. `take` gets it
/// block by block, and returns whether to go on.
Inflation inflate_stream(std::istream& source, bool is_wrapped,
                         const std::function<bool(std::string_view)>& take);

}  // namespace voxtrain
