// Which files make up a dataset's cases.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <set>
#include "voxtrain/base/doubts.hpp"
#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/cases/reading.hpp"
#include "voxtrain/dataset/record_layout.hpp"

namespace voxtrain {

struct FoldSplit {
  std::vector<std::string> training;
  std::vector<std::string> validation;
};

/// How the masks of some of a dataset's cases are read, where that is not by its own labels.
struct Source {
  Labelling labelling;
  std::optional<RecordLayout> records;
  // By its own, the indices of the dataset's. Empty where they are the same.
  std::vector<std::uint8_t> labels;
  std::vector<std::size_t> outputs;  ///< past the last for a background that is no output
};

struct Dataset {
  Labelling labelling;
  std::vector<std::string> channels;  ///< a name is empty if the user gave none
  Task task;
  std::vector<CaseFiles> cases;   ///< by name, but TFRecords in their files' order
  std::vector<FoldSplit> splits;  ///< the user's, if any
  Path splits_file;
  std::string file_ending;              ///< which of two files of one name to take
  std::optional<RecordLayout> records;  ///< if the cases are TFRecords
  std::vector<Path> record_files;       ///< which hold them
  /// Cases that cannot be put together from the files, each as "name: cause; remedy".
  std::vector<std::string> problems;
  Doubts doubts;
  std::vector<std::size_t> absent_answers;  ///< the labels of a store that it has no column for
  std::vector<CaseFiles> test_cases;        ///< which are not among the `cases`
  std::vector<Source> sources;
  /// Of several datasets, some may have folds of their own. These are their indices.
  std::set<std::size_t> sources_with_folds;
};

struct DatasetOptions {
  Path path;         ///< a Decathlon or nnU-Net folder, or a manifest
  Path description;  ///< a dataset.json to use instead of the folder's, or for a manifest
  std::vector<std::string> channels;
  bool is_unlabelled = false;      ///< then any folder of scans will do
  const DataPlan* plan = nullptr;  ///< whose channels and labels it must have, if any
  std::vector<Path> others;        ///< further datasets, which are joined with that of `path`
};

/// Called now and then during long work.
using KeepAlive = std::function<void()>;

/// Its labels are only those that its files name. The cases of TFRecords take a reading of every
/// file, and are left to `list_records`.
Dataset list_dataset(
    const DatasetOptions& options, const Reading& reading = {},
    const KeepAlive& keep_alive = [] {});

/// Of the cases that share a group or an image with a test case.
void doubt_leaks(Dataset& dataset);

/// Moves the cases that share a name to the problems.
void drop_duplicates(Dataset& dataset, const Path& source);

}  // namespace voxtrain
