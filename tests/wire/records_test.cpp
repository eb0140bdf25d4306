#include "voxtrain/wire/records.hpp"

#include <gtest/gtest.h>

#include <bit>

namespace voxtrain {
namespace {

TEST(Records, HaveALengthAndTwoMaskedChecksums) {
  const std::string record = "123456789";
  const std::string frame = framed(record);
  ASSERT_EQ(frame.size(), record_header_bytes + record.size() + record_footer_bytes);
  const auto word_at = [&](std::size_t offset) {
    std::uint32_t word = 0;
    frame.copy(reinterpret_cast<char*>(&word), sizeof word, offset);
    return word;
  };
  EXPECT_EQ(std::pair(word_at(0), word_at(4)), std::pair(9U, 0U));
  EXPECT_EQ(word_at(8), record_checksum(std::as_bytes(std::span(frame)).first(8)));
  EXPECT_EQ(frame.substr(record_header_bytes, record.size()), record);
  // CRC-32C's published check value.
  EXPECT_EQ(std::rotl(word_at(frame.size() - 4) - 0xa282ead8U, 15), 0xe3069283U);
}

}  // namespace
}  // namespace voxtrain
