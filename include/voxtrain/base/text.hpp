// Numbers and lists to text for messages, and options' text back to numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace voxtrain {

/// Streams its arguments into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::move(text).str();
}

template <class Range>
std::string join(const Range& items, std::string_view separator) {
  std::ostringstream text;
  std::string_view gap;
  for (const auto& item : items) {
    text << gap << item;
    gap = separator;
  }
  return std::move(text).str();
}

/// "a, b, c and 7 more"
std::string some_of(const std::vector<std::string>& items, std::size_t most = 10);
/// With "..." for the middle of a text that is too long for a message.
std::string abridged(std::string_view text, std::size_t most = 200);

std::vector<std::string> split(std::string_view text, char separator);
std::string lower_case(std::string_view text);
/// Without the white space around it, no-break spaces included.
std::string trimmed(std::string_view text);

/// The same for names that differ only in case, punctuation or the padding of numbers, as
/// "Patient_007" and "patient 7.0" do.
std::string plain_name(std::string_view name);

std::string fixed(double value, int decimals);
std::string zero_padded(std::int64_t value, int width);
std::string show_bytes(double bytes);      ///< "1.5 GiB"
std::string show_seconds(double seconds);  ///< "3h50m", "4m05s", "2.5s"
/// "1 case", "2 cases"
std::string counted(std::int64_t count, std::string_view noun);

// Each parser takes the whole text or nothing.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<double> parse_number(std::string_view text);
std::optional<double> parse_seconds(std::string_view text);      ///< "90s", "3h50m", "1.5d"
std::optional<std::int64_t> parse_bytes(std::string_view text);  ///< "512M", "2GiB"

/// The candidate that `word` is most likely a misspelling of.
std::optional<std::string> nearest_word(std::string_view word,
                                        const std::vector<std::string>& candidates);

}  // namespace voxtrain
