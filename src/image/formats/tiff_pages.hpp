#pragma once

#include <optional>

#include "voxtrain/base/files.hpp"

namespace voxtrain {

/// How a TIFF file's pages divide into slices and channels.
struct PageOrder {
  int channels = 1;
  bool channels_alternate = false;  ///< rather than each following the other whole
};

/// From what ImageJ, OME or tifffile wrote in the file's description.
PageOrder page_order(const std::string& description, std::int64_t pages, const Path& file,
                     std::optional<bool> has_slices);
/// How many pages of so many values it promises, where the file may list only one.
double described_pages(const std::string& description, double page_values);

}  // namespace voxtrain
