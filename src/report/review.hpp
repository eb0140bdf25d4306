#pragma once
// The page's table of all cases, and what stands out in it.

#include <string>
#include <vector>

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// What a task says of each case. Titles and cells are markup.
struct Review {
  struct Line {
    double score = 0;
    std::vector<std::string> cells;
    bool is_suspect = false;  ///< the model is confident, and disagrees with the reference
    bool is_wrong = false;    ///< for a task whose answers are right or wrong
  };

  std::vector<std::string> titles;
  const char* score_title;
  const char* why_suspect;  ///< it follows "the model"
  bool is_error = false;    ///< so that the highest score is the worst
  std::vector<Line> lines;
};

/// `doubts` are the store's.
std::string review_section(const Review& review, const Scores& scores, const Doubts& doubts);

}  // namespace voxtrain
