#include "voxtrain/base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <numeric>
#include <span>

namespace voxtrain {
namespace {

/// Takes a number off the front of `text`.
template <class Number>
std::optional<Number> take(std::string_view& text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || !std::isfinite(static_cast<double>(value))) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string some_of(const std::vector<std::string>& items, std::size_t most) {
  if (items.size() <= most) return join(items, ", ");
  return concat(join(std::span(items).first(most), ", "), " and ", items.size() - most, " more");
}

std::string abridged(std::string_view text, std::size_t most) {
  if (text.size() <= most) return std::string(text);
  const auto start_of_letter = [&](std::size_t at) {
    while (at > 0 && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80) --at;
    return at;
  };
  return concat(text.substr(0, start_of_letter(most / 2)), "...",
                text.substr(start_of_letter(text.size() - most / 2)));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t first = 0; first <= text.size(); first += parts.back().size() + 1)
    parts.emplace_back(text.substr(first, text.find(separator, first) - first));
  return parts;
}

std::string trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\xC2\xA0"}) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return std::string(text);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lower;
}

std::string plain_name(std::string_view name) {
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  const auto is_word = [](unsigned char letter) {
    return std::isalpha(letter) != 0 || letter > 127;
  };
  if (name.size() > 2 && name.ends_with(".0") && is_digit(name[name.size() - 3]))
    name.remove_suffix(2);
  std::string plain;
  bool after_digits = false;
  while (!name.empty()) {
    const bool is_number = is_digit(name.front());
    const auto* end = is_number ? std::ranges::find_if_not(name, is_digit)
                                : std::ranges::find_if_not(name, is_word);
    std::string_view part(name.begin(), end);
    name.remove_prefix(std::max<std::size_t>(part.size(), 1));
    if (part.empty()) continue;
    while (part.size() > 1 && part.starts_with('0')) part.remove_prefix(1);
    if (!plain.empty() && (is_number || after_digits)) plain += ' ';
    plain += lower_case(part);
    after_digits = is_number;
  }
  return plain;
}

std::string fixed(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string zero_padded(std::int64_t value, int width) {
  return concat(std::setfill('0'), std::setw(width), value);
}

std::string show_bytes(double bytes) {
  constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return concat(fixed(bytes, unit == 0 ? 0 : 1), ' ', units[unit]);
}

std::string show_seconds(double seconds) {
  if (seconds < 60) return fixed(seconds, 1) + "s";
  const std::int64_t whole = std::llround(seconds);
  if (whole < 3600) return concat(whole / 60, 'm', zero_padded(whole % 60, 2), 's');
  return concat(whole / 3600, 'h', zero_padded(whole / 60 % 60, 2), 'm');
}

std::string counted(std::int64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  const auto value = take<std::int64_t>(text);
  return text.empty() ? value : std::nullopt;
}

std::optional<double> parse_number(std::string_view text) {
  const auto value = take<double>(text);
  return text.empty() ? value : std::nullopt;
}

std::optional<double> parse_seconds(std::string_view text) {
  constexpr std::string_view units = "smhd";
  constexpr std::array seconds_in{1.0, 60.0, 3600.0, 86400.0};
  double total = 0;
  do {
    const auto value = take<double>(text);
    if (!value || *value < 0 || text.empty()) return std::nullopt;
    const std::size_t unit = units.find(text.front());
    if (unit == std::string_view::npos) return std::nullopt;
    total += *value * seconds_in[unit];
    text.remove_prefix(1);
  } while (!text.empty());
  return total;
}

std::optional<std::int64_t> parse_bytes(std::string_view text) {
  auto bytes = take<double>(text);
  if (!bytes || *bytes < 0) return std::nullopt;
  const std::string unit = lower_case(text);
  if (!unit.empty() && unit != "b") {
    const std::size_t power = std::string_view("kmgt").find(unit.front());
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) {
      return std::nullopt;
    }
    *bytes *= std::pow(1024.0, power + 1);
  }
  if (*bytes > 0x1p62) return std::nullopt;
  return std::llround(*bytes);
}

std::optional<std::string> nearest_word(std::string_view word,
                                        const std::vector<std::string>& candidates) {
  std::optional<std::string> nearest;
  std::size_t least = word.size() / 3 + 2;
  for (const std::string& candidate : candidates) {
    if (word.size() > 2 * candidate.size() + 2) continue;
    const std::size_t distance = candidate.starts_with(word) ? 1 : edit_distance(word, candidate);
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace voxtrain
