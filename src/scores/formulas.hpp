// How each metric follows from a table. A case counts only where the table knows the label.
#pragma once

#include "voxtrain/scores/table.hpp"

namespace voxtrain::formulas {

/// The mean over the cases of `term(row)`, where that is not NaN.
Scorer mean_of(const RowList& rows, const std::function<double(std::size_t)>& term);

template <std::size_t Which>
Scorer mean(const Scores& scores, std::size_t label) {
  return mean_of(scores.counted_rows(),
                 [&](std::size_t row) { return scores.at(Which, row, label); });
}

Scorer auc(const Scores& scores, std::size_t label);
Scorer average_precision(const Scores& scores, std::size_t label);
Scorer sensitivity(const Scores& scores, std::size_t label);
Scorer specificity(const Scores& scores, std::size_t label);
/// Of all classes at once.
Scorer accuracy(const Scores& scores, std::size_t label);

Scorer absolute_error(const Scores& scores, std::size_t label);
Scorer root_square_error(const Scores& scores, std::size_t label);
Scorer explained_variance(const Scores& scores, std::size_t label);

}  // namespace voxtrain::formulas
