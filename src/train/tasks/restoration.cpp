#include "../train_task.hpp"
#include "segmentation.hpp"
#include "voxtrain/scores/answer_scores.hpp"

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
    return at_once({.done = {position}, .outputs = *errors});
  }

  Scores raw_scores() const override {
    const std::vector<std::string> channels = label_names(spec.model.plan.labels);
    Scores scores = answer_scores(tasks::Restoration(), names(), channels, {});
    scores.caveats = caveats();
    for (std::size_t i = 0; const float error : outputs())
      scores.cells[i++ / channels.size() % 2 == 0 ? Scores::predicted : Scores::truth].push_back(
          error);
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

  std::unique_ptr<Validation> validation(const Scoring& scoring,
                                         ValidationSpec spec) const override {
    return std::make_unique<RestorationValidation>(scoring, std::move(spec));
  }
};

}  // namespace

const TrainTask& TrainTask::of(tasks::Restoration /*task*/) { return the<Pretraining>(); }

}  // namespace voxtrain
