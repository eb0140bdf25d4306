// Which labels a case's mask was drawn for.
#pragma once

#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/cases/masks.hpp"

namespace voxtrain {

/// By output of a labelling: 1 where it was drawn.
using DrawnLabels = std::vector<std::uint8_t>;

/// The names or values in a cell of `labels_drawn`.
std::vector<std::string> parse_labels_drawn(const std::string& cell);

/// By the case's `labels_drawn`, or else by the labelling's.
DrawnLabels listed_labels(const CaseFiles& files, const Labelling& labelling);

/// For reading a mask that need have no structure for the other labels.
Labelling expecting_only(const DrawnLabels& listed, Labelling labelling);

/// Those that are `listed`, but for the structures that the mask turned out not to have.
DrawnLabels drawn_in(const Mask& mask, DrawnLabels listed, const Labelling& labelling);

}  // namespace voxtrain
