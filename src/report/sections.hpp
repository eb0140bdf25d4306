// The sections of the page that follow from an evaluation.
#pragma once

#include "render.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

/// For scores.html: each label's means, and the charts that go with them.
PageData score_section_of(const Scores& scores);

/// For lesions.html. Some label's must be shown.
PageData lesion_section_of(const Scores& scores);

/// For cohorts.html: the headline score by each column that tells some of the cases apart.
PageData column_sections_of(const Scores& scores);

/// For examples.html: the snapshots as PNGs, with the prediction tinted and the reference outlined.
/// Null if there are none.
PageData examples_of(const Evaluation& evaluation);

/// For cases.html. `doubts` are the store's.
PageData review_of(const Scores& scores, const Doubts& doubts);

}  // namespace voxtrain
