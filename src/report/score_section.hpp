#pragma once

#include "render.hpp"
#include "voxtrain/scores/scores.hpp"

namespace voxtrain {

/// For scores.html: each label's means, and the charts that go with them.
PageData score_section_of(const Scores& scores);

}  // namespace voxtrain
