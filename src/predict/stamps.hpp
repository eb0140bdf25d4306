// What marks a prediction as that of some models for some voxels, so that a rerun can tell its own
// finished work from any other. A mask has it in its header, and a classifier's row in a journal.
#pragma once

#include <fstream>
#include <map>

#include "voxtrain/cases/masks.hpp"
#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// In the stamp of a scan that the model was trained on.
constexpr std::string_view trained_mark = " trained";

inline bool says_trained(std::string_view stamp) {
  return stamp.starts_with(prediction_stamp) && stamp.find(trained_mark) != std::string_view::npos;
}

/// Empty if it is no stamp of ours.
inline std::string model_in(const std::string& stamp) {
  return stamp.starts_with(prediction_stamp) ? stamp.substr(0, stamp.find(" scan ")) : "";
}

/// How the stamp of a classifier's row ends.
std::string case_mark(const std::string& name);

/// A classifier's outputs, or a mask's row of cases.csv, by stamp, in hidden files of its output
/// folder. Each rank appends to its own, and each line has a checksum, so a kill costs one case at
/// most.
class Journal {
 public:
  using Entries = std::map<std::string, std::vector<float>>;

  Journal(const Path& folder, int rank);
  void add(const std::string& stamp, const std::vector<float>& probabilities);

  /// So that other nodes see what was added.
  void close() { stream_.close(); }

  /// The sound lines of all the files.
  static std::string read(const Path& folder);
  /// Also makes one file of them, which no rank may be adding to.
  static std::string merge(const Path& folder);
  static Entries parse(const std::string& lines);

 private:
  Path file_;
  std::ofstream stream_;
};

/// For each case of the table in `file`, whether the journal says that it was trained on.
std::vector<std::uint8_t> trained_rows(const Path& file, const std::vector<std::string>& cases,
                                       const std::vector<float>& outputs);

}  // namespace voxtrain
