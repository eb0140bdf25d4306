// Each task's section of the page.
#pragma once

#include "html.hpp"
#include "review.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

std::string section_of(const MaskScores& scores, const Evaluation& evaluation);
std::string section_of(const ClassScores& scores, const Evaluation& evaluation);
std::string section_of(const FindingScores& scores, const Evaluation& evaluation);
std::string section_of(const ValueScores& scores, const Evaluation& evaluation);
std::string section_of(const RestorationScores& scores, const Evaluation& evaluation);

Review review_of(const MaskScores& scores);
Review review_of(const ClassScores& scores);
Review review_of(const FindingScores& scores);
Review review_of(const ValueScores& scores);
Review review_of(const RestorationScores& scores);

}  // namespace voxtrain
