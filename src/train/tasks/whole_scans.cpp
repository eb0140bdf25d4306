#include <algorithm>

#include "../train_task.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/infer/scores_json.hpp"

namespace voxtrain {
namespace {

class WholeScanValidation : public Validation {
 public:
  using Validation::Validation;

 protected:
  [[nodiscard]] AnswerTable table() const {
    AnswerTable table = AnswerTable::of(names(), spec.model.plan, outputs());
    table.caveats = caveats();
    for (const std::size_t index : spec.cases) {
      if (!scoring.store.answers.empty())
        std::ranges::copy(scoring.store.answers_of(index), std::back_inserter(table.truth));
    }
    return table;
  }

 private:
  std::future<ValidationState> score(std::int64_t position, Team& team) override {
    const auto probabilities = predictor.classify(view_of(spec.cases[position], team, true));
    if (!probabilities) return {};
    return at_once({.done = {position}, .probabilities = *probabilities});
  }
};

struct ClassValidation final : WholeScanValidation {
  using WholeScanValidation::WholeScanValidation;
  static Json no_scores() {
    return {{"auc", nullptr}, {"accuracy", nullptr}, {"classes", Json::object()}};
  }

  [[nodiscard]] Scores raw_scores() const override {
    const AnswerTable all = table();
    ClassScores scores{all.cases, all.labels, {}, all.predicted, all.caveats};
    for (const std::size_t index : spec.cases) scores.truth.push_back(scoring.store.classes[index]);
    return scores;
  }
};

struct FindingValidation final : WholeScanValidation {
  using WholeScanValidation::WholeScanValidation;
  static Json no_scores() { return {{"auc", nullptr}, {"findings", Json::object()}}; }

  Evaluation conclude() override {
    Evaluation evaluation = WholeScanValidation::conclude();
    evaluation.thresholds = std::get<FindingScores>(evaluation.scores).thresholds;
    return evaluation;
  }

  [[nodiscard]] Scores raw_scores() const override {
    FindingScores scores{table()};
    scores.apply(scores.best_thresholds());
    return scores;
  }
};

struct ValueValidation final : WholeScanValidation {
  using WholeScanValidation::WholeScanValidation;
  static Json no_scores() {
    return {{"mae", nullptr}, {"rmse", nullptr}, {"r2", nullptr}, {"values", Json::object()}};
  }

  [[nodiscard]] Scores raw_scores() const override { return ValueScores{table()}; }
};

template <class ItsValidation>
class TrainingOnWholeScans final : public TrainTask {
  void complete_fast_recipe(Recipe& recipe, const DataPlan& /*plan*/,
                            double visits) const override {
    recipe.optimiser = {.kind = Optimiser::Kind::muon, .momentum = 0.8F, .weight_decay = 0.2F};
    if (visits >= 10) recipe.set_strength("strong");
  }

  Schedule fast_schedule(const StoreIndex& store, const Extent& /*patch*/) const override {
    return {8, 3e-3, std::clamp<std::int64_t>(4 * std::ssize(store.rows), 500, 250'000)};
  }

  // A case takes one pass, and a steady score takes many cases.
  std::size_t curve_cases() const override { return 2048; }
  std::int64_t passes_over(const Extent& /*scan*/, const Extent& /*patch*/) const override {
    return 1;
  }

  std::unique_ptr<Validation> validation(const Scoring& scoring,
                                         ValidationSpec spec) const override {
    return std::make_unique<ItsValidation>(scoring, std::move(spec));
  }

  Json summary(const std::optional<Evaluation>& evaluation) const override {
    if (evaluation) return json_of(evaluation->scores);
    Json json = ItsValidation::no_scores();
    json["cases"] = Json::object();
    return json;
  }
};

}  // namespace

const TrainTask& TrainTask::of(tasks::Classification /*task*/) {
  static const TrainingOnWholeScans<ClassValidation> part;
  return part;
}

const TrainTask& TrainTask::of(tasks::Findings /*task*/) {
  static const TrainingOnWholeScans<FindingValidation> part;
  return part;
}

const TrainTask& TrainTask::of(tasks::Regression /*task*/) {
  static const TrainingOnWholeScans<ValueValidation> part;
  return part;
}

}  // namespace voxtrain
