// The page's table of all cases, and what stands out in it.
#pragma once

#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// What a task says of each case.
struct Review {
  struct Title {
    std::string text;
    const char* below = "";
  };

  struct Line {
    double score = 0;
    std::vector<std::string> cells;
    bool is_suspect = false;  ///< the model is confident, and disagrees with the reference
    bool is_wrong = false;    ///< for a task whose answers are right or wrong
  };

  static Review of(tasks::Segmentation task, const Scores& scores);
  static Review of(tasks::Classification task, const Scores& scores);
  static Review of(tasks::Findings task, const Scores& scores);
  static Review of(tasks::Regression task, const Scores& scores);
  static Review of(tasks::Restoration task, const Scores& scores);

  std::vector<Title> titles;
  const char* score_title;
  const char* why_suspect;  ///< it follows "the model"
  std::vector<Line> lines;
};

}  // namespace voxtrain
