// How files and names make cases.
#pragma once

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// The cases of `imagesTr` and `labelsTr`, with channels in files that end in _0000, _0001 and so
/// on, or in one file named like the mask. What does not pair up goes to `dataset.problems`.
void pair_files(const Path& folder, Dataset& dataset);

/// Of the scans in `imagesTr` that are not among the cases that dataset.json lists.
void warn_of_unlisted(const Path& folder, Dataset& dataset);

/// A path as a user wrote it, perhaps on Windows, in a file that lies in `folder`.
Path path_from(std::string text, const Path& folder);

/// Whether it can name a file and an HDF5 group.
bool is_case_name(const std::string& name);

/// Moves the cases that share a name to the problems.
void drop_duplicates(Dataset& dataset, const Path& source);

/// "case" for "case_0002".
std::optional<std::string> without_channel(const std::string& stem);

/// What a scan or an array calls its case: "a" for a.nii.gz, and "a_000017" for a.h5:images[17].
std::optional<std::string> case_stem(const Path& file);

/// A DICOM folder's own name; but with a mark of its series, if it is one that any export may have.
std::string series_case_name(const Path& folder);

}  // namespace voxtrain
