#include "formulas.hpp"

namespace voxtrain::formulas {
namespace {

/// Of the cases that have the label, or of those that do not.
Scorer share_right(const Scores& scores, std::size_t label, bool of_positives) {
  return mean_of(scores.known_rows(label), [&](std::size_t row) {
    if ((scores.at(Scores::truth, row, label) > 0) != of_positives) return no_score;
    const bool is_found = scores.are(ScoreForm::Shape::classes)
                              ? scores.class_by(Scores::predicted, row) == label
                              : scores.at(Scores::found, row, label) > 0;
    return is_found == of_positives ? 1.0 : 0.0;
  });
}

double miss_of(const Scores& scores, std::size_t row, std::size_t label) {
  return scores.at(Scores::predicted, row, label) - scores.at(Scores::truth, row, label);
}

Scorer square_error(const Scores& scores, std::size_t label) {
  return mean_of(scores.known_rows(label), [&](std::size_t row) {
    return miss_of(scores, row, label) * miss_of(scores, row, label);
  });
}

}  // namespace

Scorer mean_of(const RowList& rows, const std::function<double(std::size_t)>& term) {
  std::vector<std::pair<std::size_t, double>> terms;
  for (const std::size_t row : rows) {
    if (const double value = term(row); !std::isnan(value)) terms.emplace_back(row, value);
  }
  return [terms = std::move(terms)](Times times) {
    Mean all;
    for (const auto& [row, value] : terms) all.add(value, times[row]);
    return all.value();
  };
}

Scorer sensitivity(const Scores& scores, std::size_t label) {
  return share_right(scores, label, true);
}

Scorer specificity(const Scores& scores, std::size_t label) {
  return share_right(scores, label, false);
}

Scorer accuracy(const Scores& scores, std::size_t /*label*/) {
  return mean_of(scores.counted_rows(), [&](std::size_t row) {
    return scores.at(Scores::truth, row, scores.class_by(Scores::predicted, row));
  });
}

Scorer absolute_error(const Scores& scores, std::size_t label) {
  return mean_of(scores.known_rows(label),
                 [&](std::size_t row) { return std::abs(miss_of(scores, row, label)); });
}

Scorer root_square_error(const Scores& scores, std::size_t label) {
  return [square = square_error(scores, label)](Times times) { return std::sqrt(square(times)); };
}

Scorer explained_variance(const Scores& scores, std::size_t label) {
  std::vector<double> truths;
  for (std::size_t row = 0; row < scores.cases.size(); ++row)
    truths.push_back(scores.at(Scores::truth, row, label));
  return [truths, centre_of = mean<Scores::truth>(scores, label),
          square = square_error(scores, label)](Times times) {
    const double centre = centre_of(times);
    Mean variance;
    for (std::size_t row = 0; row < truths.size(); ++row)
      variance.add((truths[row] - centre) * (truths[row] - centre), times[row]);
    return variance.value() > 0 ? 1 - square(times) / variance.value() : no_score;
  };
}

}  // namespace voxtrain::formulas
