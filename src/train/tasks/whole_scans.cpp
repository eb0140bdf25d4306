#include <algorithm>

#include "../train_task.hpp"
#include "voxtrain/feed/sampler.hpp"
#include "voxtrain/scores/answer_scores.hpp"
#include "voxtrain/store/sources.hpp"

namespace voxtrain {
namespace {

/// The focal loss draws outputs towards a half. Returns the one that it gives to the cases which
/// have a finding with this `probability`, by a model whose logit is then shifted.
float under_focal_loss(float probability, float shift) {
  const Objective focal{.is_focal = true};
  const double odds_as_sampled = probability / (1 - probability) * std::exp(-shift);
  const auto loss_at = [&](float logit) {
    return odds_as_sampled * focal.term(std::log1p(std::exp(-logit)), 0) +
           focal.term(std::log1p(std::exp(logit)), 0);
  };
  float best = 0;
  for (int step = -1000; step <= 1000; ++step)
    best = std::ranges::min(best, static_cast<float>(step) / 100, {}, loss_at);
  return 1 / (1 + std::exp(-best - shift));
}

/// A finding's prevalence, at which calibrated probabilities give the greatest sum of sensitivity
/// and specificity.
std::vector<float> thresholds_for(const StoreIndex& store, const std::vector<CasePool>& pools) {
  if (store.task() != Task(tasks::Findings())) return {};
  std::vector<float> all;
  for (std::size_t label = 0; label < store.plan.labels.size(); ++label) {
    Mean share;
    for (const CasePool& pool : pools) {
      Mean own;
      for (const std::size_t row : pool.cases) own.add(store.answers_of(row)[label]);
      share.add(own.value());
    }
    all.push_back(share.value() > 0 && share.value() < 1 ? static_cast<float>(share.value())
                                                         : 0.5F);
  }
  return all;
}

class WholeScanValidation final : public Validation {
 public:
  using Validation::Validation;

 private:
  std::future<ValidationState> score(std::int64_t position, Team& team) override {
    const auto probabilities = predictor.classify(view_of(spec.cases[position], team, true));
    if (!probabilities) return {};
    return at_once({.done = {position}, .outputs = *probabilities});
  }

  [[nodiscard]] Scores raw_scores() const override {
    const DataPlan& plan = spec.model.plan;
    Scores scores = answer_scores(plan.network.task, names(), label_names(plan.labels), outputs(),
                                  output_thresholds(plan));
    scores.caveats = caveats();
    for (const std::size_t index : spec.cases) {
      if (scores.are(ScoreForm::Shape::classes)) {
        add_true_class(scores, scoring.store.classes[index]);
      } else {
        std::ranges::copy(scoring.store.answers_of(index),
                          std::back_inserter(scores.cells[Scores::truth]));
      }
    }
    return scores;
  }
};

class TrainingOnWholeScans final : public TrainTask {
  void complete_fast_recipe(Recipe& recipe, const DataPlan& /*plan*/,
                            double visits) const override {
    recipe.optimiser = {.kind = Optimiser::Kind::muon, .momentum = 0.8F, .weight_decay = 0.2F};
    if (visits >= 10) recipe.set_strength("strong");
    recipe.freedom.may_mirror = {true, true, true};
  }

  Schedule fast_schedule(const StoreIndex& store, const Extent& /*patch*/) const override {
    return {8, 3e-3, std::clamp<std::int64_t>(4 * std::ssize(store.rows), 500, 250'000)};
  }

  void complete_model(Model& model, const StoreIndex& store, const std::vector<std::size_t>& rows,
                      const Recipe& recipe) const override {
    if (!recipe.augmentation.keeps_priors) {
      // Its probabilities are for the cases as they were drawn.
      model.plan.thresholds = thresholds_for(
          store, pools_for(store, {.cases = rows, .augmentation = recipe.augmentation}));
      return;
    }
    model.plan.thresholds = thresholds_for(store, {CasePool{balanced(store, rows)}});
    model.plan.prior_shifts = prior_shifts(store, rows);
    model.shift_logits(1);
    for (std::size_t i = 0; recipe.objective.is_focal && i < model.plan.thresholds.size(); ++i)
      model.plan.thresholds[i] =
          under_focal_loss(model.plan.thresholds[i], model.plan.prior_shifts[i]);
  }

  // A case takes one pass, and a steady score takes many cases.
  std::size_t curve_cases() const override { return 2048; }

  std::unique_ptr<Validation> validation(const Scoring& scoring,
                                         ValidationSpec spec) const override {
    return std::make_unique<WholeScanValidation>(scoring, std::move(spec));
  }
};

}  // namespace

const TrainTask& TrainTask::of(tasks::Classification /*task*/) {
  return the<TrainingOnWholeScans>();
}
const TrainTask& TrainTask::of(tasks::Findings /*task*/) { return of(tasks::Classification()); }
const TrainTask& TrainTask::of(tasks::Regression /*task*/) { return of(tasks::Classification()); }

}  // namespace voxtrain
