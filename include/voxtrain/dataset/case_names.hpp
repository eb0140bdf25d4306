// How files and cells name cases.
#pragma once

#include <optional>

#include "voxtrain/base/files.hpp"

namespace voxtrain {

/// A path as a user wrote it, perhaps on Windows, in a file that lies in `folder`.
Path path_from(std::string text, const Path& folder);

/// Whether it can name a file and an HDF5 group.
bool is_case_name(const std::string& name);

/// What a scan or an array calls its case: "a" for a.nii.gz, and "a_000017" for a.h5:images[17].
std::optional<std::string> case_stem(const Path& file);

/// A DICOM folder's own name; but with a mark of its series, if it is one that any export may have.
std::string series_case_name(const Path& folder);

/// Whether it is a folder with DICOM images of its own.
bool is_one_series(const Path& input);

}  // namespace voxtrain
