// iconv knows the letters. DICOM's use of ISO 2022 is no encoding of iconv's, so its escapes are
// followed here.
#include "character_sets.hpp"

#include <algorithm>
#include <array>

#include "voxtrain/base/error.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain::dicom {
namespace {

constexpr char escape_byte = '\x1b';

/// A set that shares a text with ASCII (PS3.3, C.12.1.1.2).
struct Alphabet {
  std::string_view term;
  std::string_view escape;
  const char* encoding;
  std::string_view prefix;  ///< that `encoding` puts before each of its letters

  [[nodiscard]] std::size_t width() const { return escape.starts_with('$') ? 2 : 1; }
  /// Whether it takes the place of ASCII, rather than the bytes from 128 up.
  [[nodiscard]] bool is_low() const { return escape == "$B" || escape == "$(D"; }
};

constexpr auto alphabets = std::to_array<Alphabet>({{"100", "-A", "ISO-8859-1"},
                                                    {"101", "-B", "ISO-8859-2"},
                                                    {"109", "-C", "ISO-8859-3"},
                                                    {"110", "-D", "ISO-8859-4"},
                                                    {"144", "-L", "ISO-8859-5"},
                                                    {"127", "-G", "ISO-8859-6"},
                                                    {"126", "-F", "ISO-8859-7"},
                                                    {"138", "-H", "ISO-8859-8"},
                                                    {"148", "-M", "ISO-8859-9"},
                                                    {"203", "-b", "ISO-8859-15"},
                                                    {"166", "-T", "TIS-620"},
                                                    {"13", ")I", "EUC-JP", "\x8e"},
                                                    {"87", "$B", "EUC-JP"},
                                                    {"159", "$(D", "EUC-JP", "\x8f"},
                                                    {"149", "$)C", "EUC-KR"},
                                                    {"58", "$)A", "GB2312"}});

const Alphabet* alphabet_of(const std::string& term) {
  const auto* found = std::ranges::find(alphabets, term, &Alphabet::term);
  return found == alphabets.end() ? nullptr : found;
}

/// Of a set that allows no other beside it.
const char* sole_encoding(const std::string& term) {
  if (term == "192" || term == "utf8") return "UTF-8";
  if (term == "gb18030") return "GB18030";
  return term == "gbk" ? "GBK" : nullptr;
}

bool is_high_byte(char byte) { return static_cast<unsigned char>(byte) >= 0x80; }

bool is_plain_ascii(std::string_view text) {
  return std::ranges::none_of(text,
                              [](char byte) { return is_high_byte(byte) || byte == escape_byte; });
}

std::string with_top_bits_flipped(std::string_view bytes) {
  std::string flipped(bytes);
  for (char& byte : flipped) byte = static_cast<char>(static_cast<unsigned char>(byte) ^ 0x80U);
  return flipped;
}

std::optional<std::string> letter_from(std::string_view bytes, const Alphabet& alphabet) {
  const std::string own = alphabet.is_low() ? with_top_bits_flipped(bytes) : std::string(bytes);
  return recoded(std::string(alphabet.prefix) + own, alphabet.encoding);
}

std::optional<std::string> letter_in(std::string_view letter, const Alphabet& alphabet) {
  const std::string all = recoded(letter, "UTF-8", alphabet.encoding).value_or("");
  if (all.size() != alphabet.prefix.size() + alphabet.width() || !all.starts_with(alphabet.prefix))
    return std::nullopt;
  const std::string own = all.substr(alphabet.prefix.size());
  // Below these are controls, and the prefixes of other sets.
  if (static_cast<unsigned char>(own.front()) < 0xa0) return std::nullopt;
  return alphabet.is_low() ? with_top_bits_flipped(own) : own;
}

}  // namespace

CharacterSet::CharacterSet(const std::string& terms) {
  for (std::string term : split(lower_case(terms), '\\')) {
    // Writers differ in their spaces and underscores.
    std::erase_if(term,
                  [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    for (const std::string_view start : {"iso", "2022", "ir"}) {
      if (term.starts_with(start)) term.erase(0, start.size());
    }
    terms_.push_back(term == "6" ? "" : term);
  }
  if (terms_.empty()) terms_.emplace_back();
}

std::optional<std::string> CharacterSet::decode(std::string_view bytes,
                                                std::string_view delimiters) const {
  if (is_plain_ascii(bytes)) return std::string(bytes);
  if (const char* encoding = sole_encoding(terms_.back())) return recoded(bytes, encoding);
  // Many programs write UTF-8 or Latin-1 without saying so, and the one hardly passes for the
  // other.
  if (terms_.size() == 1 && (terms_[0].empty() || terms_[0] == "100") &&
      bytes.find(escape_byte) == std::string_view::npos)
    return name_as_utf8(std::string(bytes));

  // Some leave out the escape to their only other set.
  const Alphabet* first = alphabet_of(terms_[terms_.size() == 2 && terms_[0].empty() ? 1 : 0]);
  if (first != nullptr && first->is_low()) first = nullptr;
  const Alphabet* low = nullptr;
  const Alphabet* high = first;
  std::string text;
  while (!bytes.empty()) {
    const char byte = bytes.front();
    if (byte == escape_byte) {
      bytes.remove_prefix(1);
      const auto* next = std::ranges::find_if(
          alphabets, [&](const Alphabet& each) { return bytes.starts_with(each.escape); });
      if (next != alphabets.end()) {
        (next->is_low() ? low : high) = next;
        bytes.remove_prefix(next->escape.size());
      } else if (bytes.starts_with("(B") || bytes.starts_with("(J")) {
        low = nullptr;
        bytes.remove_prefix(2);
      } else {
        return std::nullopt;
      }
    } else if (!is_high_byte(byte) && (low == nullptr || byte <= ' ')) {
      if (delimiters.find(byte) != std::string_view::npos) high = first;
      text += byte;
      bytes.remove_prefix(1);
    } else {
      const Alphabet* own = is_high_byte(byte) ? high : low;
      if (own == nullptr || bytes.size() < own->width()) return std::nullopt;
      const auto letter = letter_from(bytes.substr(0, own->width()), *own);
      if (!letter) return std::nullopt;
      text += *letter;
      bytes.remove_prefix(own->width());
    }
  }
  return text;
}

std::optional<std::string> CharacterSet::encode(std::string_view text) const {
  if (is_plain_ascii(text)) return std::string(text);
  if (const char* encoding = sole_encoding(terms_.back())) return recoded(text, "UTF-8", encoding);
  const Alphabet* first = alphabet_of(terms_.front());
  if (first != nullptr && first->width() > 1) first = nullptr;
  const Alphabet* current = first;
  std::string bytes;
  const auto leave_low_set = [&] {
    if (current == nullptr || !current->is_low()) return;
    bytes += concat(escape_byte, terms_.front() == "13" ? "(J" : "(B");
    current = nullptr;
  };
  const auto turn_to = [&](const Alphabet* alphabet) {
    if (alphabet == current) return;
    if (!alphabet->is_low()) leave_low_set();
    bytes += concat(escape_byte, alphabet->escape);
    current = alphabet;
  };
  const auto add = [&](std::string_view letter) {
    for (const std::string& term : terms_) {
      const Alphabet* alphabet = alphabet_of(term);
      if (const auto own = alphabet != nullptr ? letter_in(letter, *alphabet) : std::nullopt) {
        turn_to(alphabet);
        bytes += *own;
        return true;
      }
    }
    return false;
  };
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t size = 1;
    while (size < rest.size() && (static_cast<unsigned char>(rest[size]) & 0xc0U) == 0x80U) ++size;
    if (!is_high_byte(rest.front())) {
      leave_low_set();
      bytes += rest.front();
    } else if (!add(rest.substr(0, size))) {
      return std::nullopt;
    }
    rest.remove_prefix(size);
  }
  // A value ends in the sets that it began in.
  leave_low_set();
  if (first != nullptr && current != nullptr) turn_to(first);
  return decode(bytes) == text ? std::optional(bytes) : std::nullopt;
}

}  // namespace voxtrain::dicom
