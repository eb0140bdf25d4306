// What an export from a hospital's archive holds.
#pragma once

#include <optional>
#include "voxtrain/base/doubts.hpp"
#include "voxtrain/base/files.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain {

struct ExportedContours {
  Path file;
  std::vector<std::string> names;
  bool is_drawn_on_it = false;  ///< rather than on another series in its frame of reference
  std::string mark;             ///< of its UID
};

struct ExportedSeries {
  /// Its folder; or if that has other series too, one of its files, or FOLDER/series=MARK.
  Path path;
  int patient = 0;             ///< from 1, in the order in which they are met
  int frame_of_reference = 0;  ///< likewise
  std::string modality;
  std::string number;
  std::string description;
  std::size_t slices = 0;
  std::vector<ExportedContours> contours;
  std::string mark;         ///< of its UID, so the same in every export
  std::string patient_id;   ///< only ever to be hashed with a key
  std::set<Path> folders;   ///< that have its files
  bool is_picture = false;  ///< one file, such as a radiograph or a cine loop, and not a volume
};

/// Whether there is a DICOM picture in or under `folder`.
bool holds_dicom_pictures(const Path& folder);

/// Every volume in and under `folder` in the order of their files, and then every picture. Contours
/// whose description begins with `own_stamp` are left out, and without one, all are.
std::vector<ExportedSeries> list_export(const Path& folder,
                                        std::optional<std::string_view> own_stamp, Doubts& doubts);

/// Whether it is FOLDER/series=MARK.
bool names_a_series(const Path& path);

/// Six digits that tell a folder's series from any other, and say nothing of it.
std::string series_mark(const Path& folder);

}  // namespace voxtrain
