// libdeflate, owned. Each object serves one thread at a time.
#pragma once

#include <libdeflate.h>

#include <span>

#include "voxtrain/base/buffers.hpp"
#include "voxtrain/base/files.hpp"
#include "voxtrain/base/handle.hpp"

namespace voxtrain {

class Deflater {
 public:
  Deflater();
  LargeVector<std::byte> gzip(std::span<const std::byte> bytes);
  Bytes zlib(std::span<const std::byte> bytes);

 private:
  Handle<libdeflate_compressor*, libdeflate_free_compressor> state_;
};

class Inflater {
 public:
  Inflater();
  /// False unless `encoded` is sound and fills `bytes` exactly.
  [[nodiscard]] bool zlib(std::span<const std::byte> encoded, std::span<std::byte> bytes);
  [[nodiscard]] bool gzip(std::span<const std::byte> encoded, std::span<std::byte> bytes);

 private:
  Handle<libdeflate_decompressor*, libdeflate_free_decompressor> state_;
};

}  // namespace voxtrain
