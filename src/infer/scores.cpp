#include "voxtrain/infer/scores.hpp"

namespace voxtrain {
namespace {

template <class Value>
void append(std::vector<Value>& all, const std::vector<Value>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

double headline(const Scores& scores) {
  return std::visit([](const auto& known) { return headline_of(known); }, scores);
}

const char* headline_name(bool classifies) { return classifies ? "AUC" : "mean Dice"; }

std::string describe(const Scores& scores) {
  return std::visit([](const auto& known) { return table_of(known); }, scores);
}

std::string show(const Estimate& estimate, int decimals) {
  if (std::isnan(estimate.value)) return "none";
  return fixed(estimate.value, decimals) +
         (std::isnan(estimate.low) ? ""
                                   : concat(" (", fixed(estimate.low, decimals), " to ",
                                            fixed(estimate.high, decimals), ')'));
}

void pool(Scores& all, const Scores& more) {
  const char* remedy =
      "it has other labels or another surface tolerance than the runs before it; give runs on one "
      "dataset";
  require(all.index() == more.index(), remedy);
  if (auto* masks = std::get_if<MaskScores>(&all)) {
    const auto& other = std::get<MaskScores>(more);
    require(masks->labels == other.labels && !std::islessgreater(masks->tolerance, other.tolerance),
            remedy);
    append(masks->cases, other.cases);
    for (std::size_t metric = 0; metric < MaskScores::metrics.size(); ++metric)
      append(masks->values[metric], other.values[metric]);
    return;
  }
  auto& classes = std::get<ClassScores>(all);
  const auto& other = std::get<ClassScores>(more);
  require(classes.classes == other.classes, remedy);
  append(classes.cases, other.cases);
  append(classes.truth, other.truth);
  append(classes.probabilities, other.probabilities);
}

}  // namespace voxtrain
