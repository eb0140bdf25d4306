#include "../train_task.hpp"
#include "voxtrain/infer/scores_json.hpp"

namespace voxtrain {
namespace {

class ClassValidation final : public Validation {
 public:
  using Validation::Validation;

  Evaluation conclude() override {
    const Scores scores = raw_scores();
    return {.scores = scores, .raw_score = headline(scores)};
  }

 private:
  ValidationState score(std::int64_t position, Team& team) override {
    const auto probabilities = predictor.classify(view_of(spec.cases[position], team, true));
    if (!probabilities) return {};
    return {.done = {position}, .probabilities = *probabilities};
  }

  Scores raw_scores() const override {
    ClassScores scores{
        .cases = names(), .probabilities = spec.state.probabilities, .caveats = caveats()};
    for (const LabelPlan& label : spec.model.plan.labels) scores.classes.push_back(label.name);
    for (const std::size_t index : spec.cases) scores.truth.push_back(scoring.store.classes[index]);
    const std::size_t count = scores.classes.size();
    for (std::size_t i = 0; i < spec.state.done.size(); ++i)
      std::copy_n(&spec.state.probabilities[i * count], count,
                  &scores.probabilities[spec.state.done[i] * count]);
    return scores;
  }
};

class TrainingOnClasses final : public TrainTask {
  // Muon's gain was measured on masks only.
  void complete_fast_recipe(Recipe& recipe, const DataPlan& /*plan*/,
                            double /*visits*/) const override {
    recipe.optimiser = {.kind = Optimiser::Kind::adamw, .momentum = 0.9F, .weight_decay = 0.05F};
  }

  Schedule fast_schedule(const StoreIndex& store, const Extent& /*patch*/) const override {
    return {8, 1e-3, std::clamp<std::int64_t>(4 * std::ssize(store.rows), 500, 250'000)};
  }

  // A case takes one pass, and a steady score takes many cases.
  std::size_t curve_cases() const override { return 2048; }
  std::int64_t passes_over(const Extent& /*scan*/, const Extent& /*patch*/) const override {
    return 1;
  }

  std::unique_ptr<Validation> validation(const Scoring& scoring,
                                         ValidationSpec spec) const override {
    return std::make_unique<ClassValidation>(scoring, std::move(spec));
  }

  Json summary(const std::optional<Evaluation>& evaluation) const override {
    if (evaluation) return json_of(evaluation->scores);
    return {{"auc", nullptr},
            {"accuracy", nullptr},
            {"classes", Json::object()},
            {"cases", Json::object()}};
  }
};

}  // namespace

const TrainTask& TrainTask::of(tasks::Classification /*task*/) {
  static const TrainingOnClasses part;
  return part;
}

}  // namespace voxtrain
