// Where a case lies, and what is said of one that cannot be read.
#pragma once

#include <functional>
#include <optional>

#include <map>
#include "voxtrain/base/files.hpp"

namespace voxtrain {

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
  std::vector<std::string> labels_drawn;       ///< in `mask`; empty for all
  std::map<std::string, std::string> columns;  ///< see `CaseColumns`
  std::size_t source = 0;                      ///< among its dataset's
};

/// Spelling makes no difference. It gives the group away, so it is never stored without a key.
std::uint64_t group_hash(const CaseFiles& files);

/// "case" for "case_0002".
std::optional<std::string> without_channel(const std::string& stem);

/// What `work` finds wrong with a case. An error that is not the case's fault is thrown.
std::optional<std::string> problem_in(const CaseFiles& files, const std::function<void()>& work);

std::string too_large_for_memory(const CaseFiles& files);

/// "2 bad cases:", and a line for each.
std::string list_problems(const std::vector<std::string>& problems);

}  // namespace voxtrain
