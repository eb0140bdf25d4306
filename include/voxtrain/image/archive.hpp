// What an export from a hospital's archive holds.
#pragma once

#include "voxtrain/base/files.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain {

struct ExportedContours {
  Path file;
  std::vector<std::string> names;
  bool is_drawn_on_it = false;  ///< rather than on another series in its frame of reference
};

struct ExportedSeries {
  Path path;                   ///< its folder, or one of its files if that has other series too
  int patient = 0;             ///< from 1, in the order in which they are met
  int frame_of_reference = 0;  ///< likewise
  std::string modality;
  std::string number;
  std::string description;
  std::size_t slices = 0;
  std::vector<ExportedContours> contours;
};

/// Every volume in and under `folder`, in the order of their files.
std::vector<ExportedSeries> list_export(const Path& folder, Warnings& warnings);

/// Six digits that tell a folder's series from any other, and say nothing of it.
std::string series_mark(const Path& folder);

}  // namespace voxtrain
