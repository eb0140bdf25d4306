// A folder that has a run for each fold: its record, and whether it is complete.
#pragma once

#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

struct FoldsFolder {
  /// What `--fold each` was asked for, beyond the settings that its runs keep.
  struct Record {
    std::vector<int> folds;
    std::string init_from;
  };

  [[nodiscard]] RunFolder run_of(int fold) const { return {path / concat("fold-", fold)}; }
  [[nodiscard]] std::optional<Record> record() const;
  void write(const Record& record) const;
  /// Of the first of those folds that has trained at all.
  [[nodiscard]] std::optional<Settings> settings(const std::vector<int>& folds) const;
  /// The folds that it should have, and that have no model yet.
  [[nodiscard]] std::vector<int> missing_folds() const;

  Path path;
};

bool is_folder_of_runs(const Path& path);

/// As `list_runs`, but it heeds a folder of folds that is incomplete.
std::vector<Path> runs_named(const std::string& text, const Scrutiny& scrutiny);

/// Each run's best.h5.
std::vector<Path> best_of(std::vector<Path> runs);

}  // namespace voxtrain
