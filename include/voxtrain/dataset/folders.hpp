// Which of a folder's entries are scans or masks.
#pragma once

#include <map>

#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

using FilesByName = std::map<std::string, Path>;

/// The scans in a folder, by case name: its files, and its folders of DICOM files. Whatever else
/// might be a scan is named in `doubts`. Two of one name are refused; or with a `dataset`, they
/// follow its ending or go to its problems.
FilesByName find_volumes(const Path& folder, Doubts& doubts, Dataset* dataset = nullptr);

/// The same, with RTSTRUCT and SEG files too; or else its folders of structures.
FilesByName find_masks(const Path& folder, Doubts& doubts, Dataset* dataset = nullptr);

/// Masks that were predicted into a folder of scans are not scans.
void drop_predictions(FilesByName& files, const Path& folder, Doubts& doubts);

void warn_of_unread(const Path& folder, const std::vector<std::string>& names, const char* why,
                    Doubts& doubts);

/// Keeps the cases that dataset.json lists, if their files are there. Otherwise they are those of
/// `imagesTr` and `labelsTr`, and what does not pair up goes to `dataset.problems`.
void find_training_cases(const Path& folder, Dataset& dataset);

}  // namespace voxtrain
