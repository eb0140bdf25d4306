// TFRecord framing, which datasets and TensorBoard's event files share: a length, its checksum, the
// record and its checksum.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace voxtrain {

constexpr std::size_t record_header_bytes = 12;
constexpr std::size_t record_footer_bytes = 4;

/// CRC-32C, masked as the format wants it.
std::uint32_t record_checksum(std::span<const std::byte> bytes);

std::string framed(const std::string& record);

std::string protobuf_version();

}  // namespace voxtrain
