// What the sources that compute SUV share. They follow IBSI's manual, oncoray/suv_computation. No
// message gives a tag's value, since that is the patient's.
#pragma once

#include "clock.hpp"
#include "dicom.hpp"

namespace voxtrain::dicom {

/// One slice of a PET series.
// NOLINTNEXTLINE(bugprone-exception-escape): GDCM's data sets are copied, and never moved
struct PetFrame {
  [[noreturn]] void refuse(Tag tag, std::string_view fault) const;
  [[nodiscard]] std::optional<double> number(Tag tag) const;
  /// Refuses one that is missing, or not within [least, most].
  [[nodiscard]] double within(std::optional<double> value, Tag tag, double least,
                              double most) const;
  /// In seconds.
  [[nodiscard]] double half_life() const;
  [[nodiscard]] bool is_made_by(std::initializer_list<const char*> names) const;

  const Path& series;
  FrameTags tags;
  gdcm::DataSet drug;
  Remarks& remarks;
};

/// In seconds. From here on, a scan may well be days after its injection.
inline constexpr double long_half_life = 41400;

/// Whether a series' time is when its first slice was acquired, and so what its decay is corrected
/// to. Programs that write a series again may give it another.
bool starts_at_series_time(const std::vector<PetFrame>& frames);
/// The share of the dose that was left at the time that the frame's values are for.
double share_undecayed(const PetFrame& frame, bool trusts_series_time);

}  // namespace voxtrain::dicom
