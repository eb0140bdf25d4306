#pragma once
// The bytes of one NumPy array, header and all: a file, or a member of a zip archive.

#include <zip.h>

#include <memory>

#include "voxtrain/base/files.hpp"

namespace voxtrain {

class NumpyBytes {
 public:
  virtual ~NumpyBytes() = default;
  /// False if they are not all there. A read up to the end also compares the checksum.
  virtual bool read(std::uint64_t offset, std::span<std::byte> bytes) = 0;
  /// Whether all of them pass their checksum, if they have one.
  virtual bool are_sound() { return true; }

  std::uint64_t size = 0;
};

std::unique_ptr<NumpyBytes> bytes_in_file(const Path& file);
/// Reads in any order take a time that is linear in the member's size.
std::unique_ptr<NumpyBytes> bytes_in_member(zip_t* archive, const zip_stat_t& member);

}  // namespace voxtrain
