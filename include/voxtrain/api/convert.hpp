#pragma once

#include "voxtrain/cases/reading.hpp"

namespace voxtrain::api {

struct Conversion {
  Path input;
  Path output;
  std::optional<std::string> like;         ///< the scan on whose grid a mask is to lie
  std::optional<std::string> description;  ///< a dataset.json
  Reading reading;
  Scrutiny scrutiny;
  bool overwrite = false;
};

/// Not collective. Writes a scan, a mask or contours as NIfTI, and returns its grid.
Grid convert(const Conversion& job);

}  // namespace voxtrain::api
