// DICOM's dates and times, on the clock of the place where an image was made.
#pragma once

#include "tags.hpp"

namespace voxtrain::dicom {

inline constexpr double one_minute = 60;
inline constexpr double one_hour = 60 * one_minute;
inline constexpr double one_day = 24 * one_hour;

/// In seconds.
struct Moment {
  /// From a date, which may be missing, and a time.
  static std::optional<Moment> of(std::string date, std::string time);
  /// From a date-time, as it is written.
  static std::optional<Moment> of(const std::string& both);

  /// Without both dates, the difference that is from `least` to a day more.
  [[nodiscard]] double since(const Moment& other, double least = -one_day / 2) const;
  [[nodiscard]] Moment without_date() const { return {.of_day = of_day}; }
  /// Moved from its own zone to `local`, if both are known.
  [[nodiscard]] Moment in_zone(std::optional<double> local) const;

  std::optional<double> midnight;  ///< if the date is known
  double of_day = 0;
  std::optional<double> zone;  ///< ahead of UTC, if it says so itself
};

/// From a text such as "-0500".
std::optional<double> zone_from(std::string_view text);
/// The zone in which `plain` is the same time as `zoned`, if there is one.
std::optional<double> zone_between(const std::optional<Moment>& plain,
                                   const std::optional<Moment>& zoned);

std::optional<Moment> acquisition_start(const FrameTags& tags);

}  // namespace voxtrain::dicom
