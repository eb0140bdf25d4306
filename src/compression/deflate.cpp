#include "voxtrain/compression/deflate.hpp"

#include <new>

#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

/// Scans are mostly noise in their low bits, so higher levels gain a few percent for twice the
/// time.
constexpr int deflate_level = 1;

template <class Encoded>
Encoded compress(libdeflate_compressor* state, std::span<const std::byte> bytes, auto bound,
                 auto encode) {
  Encoded encoded(bound(state, bytes.size()));
  encoded.resize(encode(state, bytes.data(), bytes.size(), encoded.data(), encoded.size()));
  require(!encoded.empty(), "libdeflate could not compress ", bytes.size(), " bytes");
  return encoded;
}

}  // namespace

Deflater::Deflater() : state_(libdeflate_alloc_compressor(deflate_level)) {
  if (state_.get() == nullptr) throw std::bad_alloc();
}

LargeVector<std::byte> Deflater::gzip(std::span<const std::byte> bytes) {
  return compress<LargeVector<std::byte>>(state_.get(), bytes, libdeflate_gzip_compress_bound,
                                          libdeflate_gzip_compress);
}

Bytes Deflater::zlib(std::span<const std::byte> bytes) {
  return compress<Bytes>(state_.get(), bytes, libdeflate_zlib_compress_bound,
                         libdeflate_zlib_compress);
}

Inflater::Inflater() : state_(libdeflate_alloc_decompressor()) {
  if (state_.get() == nullptr) throw std::bad_alloc();
}

bool Inflater::zlib(std::span<const std::byte> encoded, std::span<std::byte> bytes) {
  return libdeflate_zlib_decompress(state_.get(), encoded.data(), encoded.size(), bytes.data(),
                                    bytes.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

bool Inflater::gzip(std::span<const std::byte> encoded, std::span<std::byte> bytes) {
  return libdeflate_gzip_decompress(state_.get(), encoded.data(), encoded.size(), bytes.data(),
                                    bytes.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace voxtrain
