// Each task's section of the page.
#pragma once

#include "html.hpp"
#include "voxtrain/train/run_files.hpp"

namespace voxtrain {

std::string section_of(const MaskScores& scores, const Evaluation& evaluation);
std::string section_of(const ClassScores& scores, const Evaluation& evaluation);
std::string section_of(const FindingScores& scores, const Evaluation& evaluation);
std::string section_of(const ValueScores& scores, const Evaluation& evaluation);
std::string section_of(const RestorationScores& scores, const Evaluation& evaluation);

}  // namespace voxtrain
