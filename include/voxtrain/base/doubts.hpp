// What is doubtful in the data, as values. Readers return them; one table says how grave each kind
// is, and the command decides from that.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "voxtrain/base/files.hpp"
#include "voxtrain/base/text.hpp"

namespace voxtrain {

enum class Severity : std::uint8_t {
  settled,  ///< the right reading is clear, and is taken
  unusual,  ///< it may well be meant
  harmful,  ///< going on would give a wrong result, lose data or leak
};

struct Doubt {
  /// In the order of the table in doubts.cpp.
  enum Kind : std::uint8_t {
    resampled,
    padded,
    converted,
    columns,
    other,
    unread_files,
    stale_files,
    header,
    assumed_geometry,
    odd_series,
    odd_values,
    odd_contours,
    lost_voxels,
    odd_case,
    odd_scan,
    duplicates,
    folds,
    labels,
    undrawn_label,
    unchecked,
    predicted_reference,
    near_plan,
    no_geometry,
    no_spacing,
    partial_mask,
    missing_slices,
    empty_structure,
    overlap,
    frame_of_reference,
    modality,
    swapped_channels,
    intensity_scale,
    own_prediction,
    unused_column,
    leak,
    other_scan,
    unlinked_groups,
    missing_folds,
    other_plan,
    trained_on,
  };

  /// As `--allow` takes it.
  static std::optional<Kind> kind_named(std::string_view name);
  static std::vector<std::string> names_of(Severity severity);

  [[nodiscard]] const char* name() const;
  [[nodiscard]] Severity severity() const;
  /// "case: file: text"
  [[nodiscard]] std::string line() const;
  bool operator==(const Doubt&) const = default;

  Kind kind = other;
  std::string file;
  std::string text;
  std::vector<std::string> cases;
};

using Doubts = std::vector<Doubt>;

template <class... Parts>
Doubt doubt_about(const Path& file, Doubt::Kind kind, const Parts&... text) {
  return {kind, file.string(), voxtrain::concat(text...), {}};
}

template <class... Parts>
Doubt doubt_of(std::vector<std::string> cases, Doubt::Kind kind, const Parts&... text) {
  return {kind, "", voxtrain::concat(text...), std::move(cases)};
}

Doubts of_case(const std::string& name, Doubts doubts);
std::vector<std::string> lines_of(const Doubts& doubts);

/// A doubt that many cases or files share is said once.
Doubts condensed(const Doubts& doubts);
/// As a store keeps them. A patient's files are often named for the patient, so what is said of
/// one gives way to a fixed sentence.
Doubts for_the_record(Doubts doubts);
/// Prints them, condensed.
void tell(const Doubts& doubts);

/// Which doubts stop a case or a command.
struct Scrutiny {
  [[nodiscard]] bool refuses(const Doubt& doubt) const;
  /// Whether it would even without `is_strict`.
  [[nodiscard]] bool finds_harm_in(const Doubt& doubt) const;
  /// The text of one that it refuses, with the way past.
  [[nodiscard]] std::string refusal_of(const Doubt& doubt) const;

  bool is_strict = false;
  std::set<Doubt::Kind> allowed;
  bool only_looks = false;  ///< so that nothing can come to harm
};

/// Throws what makes one case a bad one, if anything does.
void check_case(const Doubts& doubts, const Scrutiny& scrutiny);

bool is_about_geometry(const Doubt& doubt);

}  // namespace voxtrain
