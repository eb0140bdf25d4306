#include <sstream>

#include "dicom.hpp"
#include "voxtrain/compression/file_stream.hpp"

namespace voxtrain::dicom {
namespace {

/// As strict as the standard's grammar, since GDCM has its own guess for whatever departs from it.
class Nesting {
 public:
  explicit Nesting(std::string_view bytes) : bytes_(bytes) {}

  std::optional<std::size_t> start_if_sound() {
    constexpr std::size_t preamble = 132;
    at_ = bytes_.size() >= preamble && bytes_.substr(128, 4) == "DICM" ? preamble : 0;
    std::string syntax;
    while (at_ + 8 <= bytes_.size() && word(at_) == 2) {
      const std::optional<Head> head = read_head(bytes_.size(), true);
      if (!head || head->type == "SQ" || head->length > bytes_.size() - at_) return std::nullopt;
      if (head->tag == syntax_tag && syntax.empty())
        syntax = trimmed(
            bytes_.substr(at_, std::min<std::size_t>(head->length, bytes_.find('\0', at_) - at_)));
      at_ += head->length;
    }
    if (syntax == "1.2.840.10008.1.2.1.99") {
      std::istringstream deflated{std::string(bytes_.substr(at_))};
      std::string tags;
      const auto take = [&](std::string_view block) { return (tags += block).size() < UINT32_MAX; };
      const bool is_sound = inflate_stream(deflated, false, take) == Inflation::whole &&
                            Nesting(tags).data_set(tags.size(), false, true, 0);
      return is_sound ? std::optional(0) : std::nullopt;
    }
    is_big_endian_ = syntax == "1.2.840.10008.1.2.2";
    const std::size_t start = at_;
    const bool is_typed = is_big_endian_ || has_a_type(at_);
    if (!data_set(bytes_.size(), false, is_typed, 0)) return std::nullopt;
    const bool is_as_named =
        is_typed ? syntax.starts_with("1.2.840.10008.1.2.") : syntax == "1.2.840.10008.1.2";
    return is_as_named ? 0 : start;
  }

 private:
  static constexpr std::uint32_t open_ended = 0xffffffff;
  static constexpr std::uint32_t syntax_tag = 0x00020010;
  static constexpr std::uint32_t pixels_tag = 0x7fe00010;
  static constexpr std::uint32_t item_tag = 0xfffee000;
  static constexpr std::uint32_t swapped_item_tag = 0xfeff00e0;
  static constexpr std::uint32_t item_end = 0xfffee00d;
  static constexpr std::uint32_t sequence_end = 0xfffee0dd;
  static constexpr std::string_view short_types =
      "AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US";
  static constexpr std::string_view long_types = "OB OD OF OL OV OW SQ SV UC UN UR UT UV";

  struct Head {
    std::uint32_t tag;
    std::string_view type;
    std::uint32_t length;
  };

  template <class Value>
  [[nodiscard]] Value value(std::size_t at) const {
    return load_value<Value>(reinterpret_cast<const std::byte*>(&bytes_[at]), is_big_endian_);
  }
  [[nodiscard]] std::uint32_t word(std::size_t at) const { return value<std::uint16_t>(at); }
  [[nodiscard]] std::uint32_t tag_at(std::size_t at) const {
    return word(at) << 16U | word(at + 2);
  }

  [[nodiscard]] bool has_a_type(std::size_t at, std::string_view among) const {
    if (at + 8 > bytes_.size()) return false;
    const std::size_t place = among.find(bytes_.substr(at + 4, 2));
    return place != std::string_view::npos && place % 3 == 0;
  }
  [[nodiscard]] bool has_a_type(std::size_t at) const {
    return has_a_type(at, short_types) || has_a_type(at, long_types);
  }

  std::optional<Head> read_head(std::size_t end, bool is_typed) {
    const std::size_t start = at_;
    at_ += 8;
    if (at_ > end) return std::nullopt;
    if (!is_typed || word(start) == item_tag >> 16U)
      return Head{tag_at(start), "", value<std::uint32_t>(start + 4)};
    const std::string_view type = bytes_.substr(start + 4, 2);
    if (has_a_type(start, short_types)) return Head{tag_at(start), type, word(start + 6)};
    at_ += 4;
    if (!has_a_type(start, long_types) || at_ > end) return std::nullopt;
    return Head{tag_at(start), type, value<std::uint32_t>(start + 8)};
  }

  /// Up to `end`, or to its delimiter before that.
  bool data_set(std::size_t end, bool is_delimited, bool is_typed, int depth) {
    while (is_delimited || at_ < end) {
      const std::optional<Head> head = read_head(end, is_typed);
      if (!head || depth > 16) return false;
      if (head->tag >> 16U == item_tag >> 16U)
        return is_delimited && head->tag == item_end && head->length == 0;
      if (!contents(*head, end, is_typed, depth)) return false;
    }
    return true;
  }

  bool contents(const Head& head, std::size_t end, bool is_typed, int depth) {
    const bool is_pixels = head.tag == pixels_tag;
    if (is_pixels && head.type == "SQ") return false;
    const bool may_be_items = head.type.empty() || head.type == "SQ" || head.type == "UN";
    const bool has_types = is_typed && head.type == "SQ";
    if (head.length == open_ended)
      return (is_pixels || may_be_items) && sequence(end, true, has_types, is_pixels, depth);
    if (head.length > end - at_) return false;
    // GDCM takes bytes of no known type for a sequence, if it is asked for one.
    const bool starts_so =
        head.length >= 4 && (tag_at(at_) == item_tag || tag_at(at_) == swapped_item_tag);
    if (has_types || (starts_so && !is_pixels && (may_be_items || head.type == "OB")))
      return sequence(at_ + head.length, false, has_types, false, depth);
    at_ += head.length;
    return true;
  }

  bool sequence(std::size_t end, bool is_delimited, bool is_typed, bool has_fragments, int depth) {
    while (is_delimited || at_ < end) {
      const std::optional<Head> item = read_head(end, false);
      if (!item) return false;
      if (item->tag != item_tag)
        return is_delimited && item->tag == sequence_end && item->length == 0;
      const bool is_open = item->length == open_ended && !has_fragments;
      if (!is_open && item->length > end - at_) return false;
      if (has_fragments) {
        at_ += item->length;
      } else if (!data_set(is_open ? end : at_ + item->length, is_open, is_typed, depth + 1)) {
        return false;
      }
    }
    return true;
  }

  std::string_view bytes_;
  std::size_t at_ = 0;
  bool is_big_endian_ = false;
};

}  // namespace

std::optional<std::size_t> start_if_sound(std::string_view file) {
  return Nesting(file).start_if_sound();
}

}  // namespace voxtrain::dicom
