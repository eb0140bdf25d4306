#include "segmentation.hpp"
#include "voxtrain/scores/scores_json.hpp"
#include "voxtrain/train/train_task.hpp"

namespace voxtrain {
namespace {

class RestorationValidation final : public Validation {
 public:
  using Validation::Validation;

 private:
  std::future<ValidationState> score(std::int64_t position, Team& team) override {
    const std::size_t index = spec.cases[position];
    const auto errors = predictor.restoration_errors(view_of(index, team, true), index);
    if (!errors) return {};
    return at_once({.done = {position}, .probabilities = *errors});
  }

  Scores raw_scores() const override {
    RestorationScores scores{AnswerTable::of(names(), spec.model.plan, {})};
    scores.caveats = caveats();
    for (std::size_t i = 0; const float error : outputs())
      (i++ / scores.labels.size() % 2 == 0 ? scores.predicted : scores.truth).push_back(error);
    return scores;
  }
};

class Pretraining final : public TrainTask {
  void complete_fast_recipe(Recipe& recipe, const DataPlan& /*plan*/,
                            double /*visits*/) const override {
    recipe.optimiser = optimiser_for_patches;
  }

  Schedule fast_schedule(const StoreIndex& store, const Extent& patch) const override {
    return schedule_for_patches(store, patch);
  }

  std::size_t curve_cases() const override { return 256; }
  std::int64_t passes_over(const Extent& /*scan*/, const Extent& /*patch*/) const override {
    return 1;
  }

  std::unique_ptr<Validation> validation(const Scoring& scoring,
                                         ValidationSpec spec) const override {
    return std::make_unique<RestorationValidation>(scoring, std::move(spec));
  }

  Json summary(const std::optional<Evaluation>& evaluation) const override {
    if (evaluation) return json_of(evaluation->scores);
    return {
        {"restoration_error", nullptr}, {"channels", Json::object()}, {"cases", Json::object()}};
  }
};

}  // namespace

const TrainTask& TrainTask::of(tasks::Restoration /*task*/) {
  static const Pretraining part;
  return part;
}

}  // namespace voxtrain
