// From bytes to text, which is UTF-8 everywhere else in the program.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "voxtrain/base/files.hpp"

namespace voxtrain {

/// Of a manifest, a dataset.json or a splits file.
constexpr std::size_t max_description_bytes = std::size_t{256} << 20U;

/// Between two encodings, as iconv names them. Nothing unless every letter comes through.
std::optional<std::string> recoded(std::string_view bytes, const char* from,
                                   const char* to = "UTF-8");

/// Without a byte-order mark, from UTF-8, UTF-16 or Windows-1252.
std::string as_utf8(std::string_view bytes, const Path& file);
inline std::string read_as_utf8(const Path& file) {
  return as_utf8(read_text(file, max_description_bytes), file);
}

/// A file's name or the like. One that is not UTF-8 is taken for Latin-1, so no two become alike.
std::string name_as_utf8(const std::string& name);

}  // namespace voxtrain
