// Between UTF-8 and the text of a DICOM object (PS3.5, 6.1).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace voxtrain::dicom {

class CharacterSet {
 public:
  /// `terms` is the value of SpecificCharacterSet.
  explicit CharacterSet(const std::string& terms);

  /// Nothing if the bytes are not of this set, or the set is unknown. Each of `delimiters` undoes
  /// the escapes before it, as those of a person's name do.
  [[nodiscard]] std::optional<std::string> decode(std::string_view bytes,
                                                  std::string_view delimiters = "") const;
  /// Nothing if it lacks a letter of `text`.
  [[nodiscard]] std::optional<std::string> encode(std::string_view text) const;

 private:
  std::vector<std::string> terms_;  ///< without "ISO_IR" or "ISO 2022 IR"; at least one
};

}  // namespace voxtrain::dicom
