#pragma once

#include "voxtrain/image/scan.hpp"

namespace voxtrain::testing {

/// A DICOM series on `own`. Its one file has only the tags that contours copy.
inline ScanPlace series_on(const Grid& own, const Path& file) {
  const auto element = [](std::uint16_t group, std::uint16_t number, const std::string& value) {
    const std::array<std::uint16_t, 4> head{group, number,
                                            static_cast<std::uint16_t>(value.size())};
    return std::string(reinterpret_cast<const char*>(head.data()), sizeof(head)) + value;
  };
  write_atomically(file, element(8, 0x16, "1.2.34") + element(0x20, 0xd, "1.2.56") +
                             element(0x20, 0x52, "1.2.78") + element(0x7fe0, 0x10, "  "));
  const auto& [step, down_column, along_row] = own.steps;
  SourceSeries series{"1.2.90",  own.extent[1], own.extent[2],
                      along_row, down_column,   1 / length(step) * step};
  for (int z = 0; z < own.extent[0]; ++z)
    series.images.push_back({file, "1.2.34", concat("1.2.3.", z), 0, own.point_at({z, 0, 0})});
  return {NiftiSpace::of(own), to_standard(own).apply(own), "1.2.78", {series}};
}

}  // namespace voxtrain::testing
