#include "voxtrain/text/encodings.hpp"

#include "support/support.hpp"

namespace voxtrain::testing {
namespace {

TEST(Encodings, AFileReadsAlikeHoweverItWasSaved) {
  using std::string_literals::operator""s;
  for (const std::string& saved :
       {"cœur"s, "\xEF\xBB\xBF"s + "cœur", "c\x9Cur"s, "\xFF\xFE"s + "c\0S\1u\0r\0"s,
        "\xFE\xFF\0c\1S\0u\0r"s, "c\0S\1u\0r\0"s})
    EXPECT_EQ(as_utf8(saved, "a.csv"), "cœur");
  EXPECT_TRUE(fails_with([] { as_utf8("a\x81", "a.csv"); }, {"a.csv", "UTF-8"}));
}

TEST(Encodings, ALetterThatASetLacksIsNotReplaced) {
  EXPECT_EQ(recoded("é", "UTF-8", "ISO-8859-1"), "\xE9");
  EXPECT_FALSE(recoded("œ", "UTF-8", "ISO-8859-1"));
}

}  // namespace
}  // namespace voxtrain::testing
