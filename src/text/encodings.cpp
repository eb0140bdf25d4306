#include "voxtrain/text/encodings.hpp"

#include <iconv.h>

#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"

namespace voxtrain {
namespace {

/// A rule, since the statistics of ICU and uchardet take short Western tables for Eastern ones.
const char* encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0')) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with('\0')) return "UTF-16BE";
  return recoded(bytes, "UTF-8") ? "UTF-8" : "WINDOWS-1252";
}

}  // namespace

std::optional<std::string> recoded(std::string_view bytes, const char* from, const char* to) {
  iconv_t opened = ::iconv_open(to, from);
  require(reinterpret_cast<std::intptr_t>(opened) != -1, "this system cannot convert ", from,
          " text to ", to, "; install its C library's character sets (gconv)");
  const Handle<iconv_t, ::iconv_close> converter(opened);
  std::string result(4 * bytes.size(), '\0');
  char* source = const_cast<char*>(bytes.data());  // it only reads
  char* target = result.data();
  std::size_t left = bytes.size();
  std::size_t room = result.size();
  // It counts the letters that it has replaced by others.
  if (::iconv(opened, &source, &left, &target, &room) != 0) return std::nullopt;
  result.resize(result.size() - room);
  return result;
}

std::string as_utf8(std::string_view bytes, const Path& file) {
  std::optional<std::string> text = recoded(bytes, encoding_of(bytes));
  if (!text || text->find('\0') != std::string::npos)
    fail(file.string(), ": is not text; save it as plain text in UTF-8");
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string_view rest = *text;
  while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  return std::string(rest);
}

std::string name_as_utf8(const std::string& name) {
  if (std::ranges::all_of(name, [](unsigned char letter) { return letter < 0x80; })) return name;
  return recoded(name, "UTF-8") ? name : recoded(name, "ISO-8859-1").value_or(name);
}

}  // namespace voxtrain
