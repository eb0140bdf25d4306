#pragma once

#include <libdeflate.h>

#include <cstdint>
#include <span>

namespace voxtrain {

/// The CRC-32 of a string's or a vector's bytes, carrying on from `before`.
template <class Range>
std::uint32_t checksum(const Range& values, std::uint32_t before = 0) {
  const auto bytes = std::as_bytes(std::span(values));
  return bytes.empty() ? before : libdeflate_crc32(before, bytes.data(), bytes.size());
}

}  // namespace voxtrain
