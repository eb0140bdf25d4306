#include "voxtrain/wire/records.hpp"

#include <google/protobuf/stubs/common.h>

#include <bit>
#include <boost/crc.hpp>

#include "voxtrain/base/text.hpp"

namespace voxtrain {

std::uint32_t record_checksum(std::span<const std::byte> bytes) {
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> castagnoli;
  castagnoli.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<std::uint32_t>(castagnoli.checksum()), 15) + 0xa282ead8U;
}

std::string framed(const std::string& record) {
  const auto text_of = [](auto value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const auto checked = [&](const std::string& part) {
    return part + text_of(record_checksum(std::as_bytes(std::span(part))));
  };
  return checked(text_of(std::uint64_t{record.size()})) + checked(record);
}

std::string protobuf_version() {
  return concat(GOOGLE_PROTOBUF_VERSION / 1'000'000, '.', GOOGLE_PROTOBUF_VERSION / 1000 % 1000,
                '.', GOOGLE_PROTOBUF_VERSION % 1000);
}

}  // namespace voxtrain
