#include "voxtrain/compression/file_stream.hpp"

#include <gtest/gtest.h>

#include <sstream>

#include "voxtrain/compression/deflate.hpp"

namespace voxtrain {
namespace {

TEST(InflateStream, TellsACutStreamFromADamagedOne) {
  const std::string plain(600'000, 'a');
  const Bytes encoded = Deflater().zlib(bytes_of(plain));
  std::string whole(reinterpret_cast<const char*>(encoded.data()), encoded.size());
  std::string inflated;
  const auto inflate_all = [&](const std::string& bytes, bool is_wrapped) {
    std::istringstream source(bytes);
    inflated.clear();
    return inflate_stream(source, is_wrapped,
                          [&](std::string_view block) { return !(inflated += block).empty(); });
  };
  EXPECT_EQ(inflate_all(whole, true), Inflation::whole);
  EXPECT_EQ(inflated, plain);
  EXPECT_EQ(inflate_all(whole.substr(2), false), Inflation::whole);
  EXPECT_EQ(inflated, plain);
  EXPECT_EQ(inflate_all(whole.substr(0, whole.size() - 1), true), Inflation::cut);
  ++whole.back();
  EXPECT_EQ(inflate_all(whole, true), Inflation::damaged);
}

}  // namespace
}  // namespace voxtrain
