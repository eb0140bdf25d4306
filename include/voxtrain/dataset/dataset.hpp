// Which files make up a dataset's cases.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cases/reading.hpp"
#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/plan/data_plan.hpp"

namespace voxtrain {

/// Of a manifest, a dataset.json or a splits file.
constexpr std::size_t max_description_bytes = std::size_t{256} << 20U;

/// How the header of a predicted mask begins.
constexpr std::string_view prediction_stamp = "voxtrain model ";

struct CaseFiles {
  std::string name;
  std::vector<Path> images;  ///< a file per channel, or one with them all
  Path mask;
  std::string class_name;
  std::string group;  ///< cases of one group stay on one side of every split
  std::optional<int> fold;
  std::uint64_t record_offset = 0;  ///< in a TFRecord file
  Path full_mask;                   ///< what is scored against, if `mask` is partial
  std::vector<float> answers;       ///< by finding or number; NaN where there is none
  bool is_test = false;
};

struct FoldSplit {
  std::vector<std::string> training;
  std::vector<std::string> validation;
};

struct RecordLayout;

struct Dataset : Labelling {
  std::vector<std::string> channels;  ///< a name is empty if the user gave none
  Task task;
  std::vector<CaseFiles> cases;   ///< by name, but TFRecords in their files' order
  std::vector<FoldSplit> splits;  ///< the user's, if any
  Path splits_file;
  std::string file_ending;                      ///< which of two files of one name to take
  std::shared_ptr<const RecordLayout> records;  ///< if the cases are TFRecords
  /// Cases that cannot be put together from the files, each as "name: cause; remedy".
  std::vector<std::string> problems;
  Doubts doubts;
  std::vector<std::size_t> absent_answers;  ///< the labels of a store that it has no column for
  std::vector<CaseFiles> test_cases;        ///< which are not among the `cases`
};

struct DatasetOptions {
  Path path;         ///< a Decathlon or nnU-Net folder, or a manifest
  Path description;  ///< a dataset.json to use instead of the folder's, or for a manifest
  std::vector<std::string> channels;
  bool is_unlabelled = false;      ///< then any folder of scans will do
  const DataPlan* plan = nullptr;  ///< whose channels and labels it must have, if any
};

/// Collective. Only rank 0 lists folders.
Dataset read_dataset(Cluster& cluster, const DatasetOptions& options, const Reading& reading = {});

/// What a dataset.json says of labels.
Labelling read_labelling(const Path& description);

/// The class that a manifest's cell means: its text, or the name that dataset.json gives its
/// number.
std::string class_named_by(const std::string& cell, const Labelling& labelling);

/// Whether it is named as a table is: .csv, .tsv, .txt or a workbook.
bool is_manifest(const Path& path);
/// As UTF-8; a workbook's as CSV.
std::string read_table_text(const Path& file);

/// Packing needs images, and what is to be learnt of them. Predicting needs only the first, and
/// scoring the second. Pre-training needs no labels, but heeds folds.
enum class ManifestUse : std::uint8_t { packing, predicting, scoring, pretraining };

/// Adds a manifest's cases to `dataset`, and its bad rows to the problems. `text` is UTF-8.
void parse_manifest(const std::string& text, const Path& file, ManifestUse use, Dataset& dataset,
                    const Reading& reading = {});
/// Refuses one with a bad row.
Dataset read_manifest(const Path& file, ManifestUse use, const Reading& reading);

/// The scans of a file, a folder or a manifest, each of `channels` channels unless that is 0.
std::vector<CaseFiles> find_scans(const Path& input, int channels, Doubts& doubts,
                                  const Reading& reading = {});

/// The scans in a folder, by case name: its files, and its folders of DICOM files. Whatever else
/// might be a scan is named in `doubts`. Two of one name are refused; or with a `dataset`, they
/// follow its ending or go to its problems.
std::map<std::string, Path> find_volumes(const Path& folder, Doubts& doubts,
                                         Dataset* dataset = nullptr);

/// The same, with RTSTRUCT and SEG files too.
std::map<std::string, Path> find_masks(const Path& folder, Doubts& doubts,
                                       Dataset* dataset = nullptr);

/// Every rank's cases, end to end, without their answers or full masks.
std::vector<CaseFiles> gather_cases(Cluster& cluster, const std::vector<CaseFiles>& mine);

/// Collective. The ranks share the calls of `visit(index)`, and an Error in one does not stop the
/// rest. Returns all of them, each as "name: message".
std::vector<std::string> visit_cases(Cluster& cluster, const std::string& task,
                                     const std::vector<CaseFiles>& cases,
                                     const std::function<void(std::size_t)>& visit);

/// The same, for this rank's `own` cases, which other ranks may have too. After an error that ends
/// the command, the rest are only given to `skip`.
std::vector<std::string> visit_own_cases(Cluster& cluster, const std::string& task,
                                         const std::vector<CaseFiles>& cases,
                                         std::span<const std::size_t> own,
                                         const std::function<void(std::size_t)>& visit,
                                         const std::function<void(std::size_t)>& skip);

/// What `work` finds wrong with a case. An error that is not the case's fault is thrown.
std::optional<std::string> problem_in(const CaseFiles& files, const std::function<void()>& work);

std::string too_large_for_memory(const CaseFiles& files);

/// "2 bad cases:", and a line for each.
std::string list_problems(const std::vector<std::string>& problems);

}  // namespace voxtrain
