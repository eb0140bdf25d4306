// Which files make up a dataset's cases.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/store/data_plan.hpp"

namespace voxtrain {

struct CaseFiles {
  std::string name;
  std::vector<Path> images;  ///< a file per channel, or one with them all
  Path mask;
};

struct FoldSplit {
  std::vector<std::string> training;
  std::vector<std::string> validation;
};

struct Dataset {
  std::vector<std::string> channels;
  std::vector<LabelPlan> labels;  ///< by value, from the background on
  std::vector<CaseFiles> cases;   ///< by name
  std::vector<FoldSplit> splits;  ///< the user's, if any
  /// Cases that cannot be put together from the files, each as "name: cause; remedy".
  std::vector<std::string> problems;
};

/// A Decathlon or an nnU-Net folder. Collective: only rank 0 touches the file system.
Dataset read_dataset(Cluster& cluster, const Path& folder);

/// The scans in a file or folder, for a model of `channels` channels. They have no masks.
std::vector<CaseFiles> find_scans(const Path& input, int channels);

/// The NIfTI files of a folder, by case name.
std::map<std::string, Path> find_volumes(const Path& folder);

/// Rank 0's cases replace the others'.
void share_cases(Cluster& cluster, std::vector<CaseFiles>& cases);

/// Collective. The ranks share the calls of `visit(index)`, and an Error in one does not stop the
/// rest. Returns all of them, each as "name: message".
std::vector<std::string> visit_cases(Cluster& cluster, const std::string& task,
                                     const std::vector<CaseFiles>& cases,
                                     const std::function<void(std::size_t)>& visit);

/// "2 bad cases:", and a line for each.
std::string list_problems(const std::vector<std::string>& problems);

}  // namespace voxtrain
