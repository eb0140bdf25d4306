#include <algorithm>

#include "voxtrain/base/vectors.hpp"
#include "voxtrain/feed/sampler.hpp"
#include "voxtrain/scores/scores_json.hpp"
#include "voxtrain/train/train_task.hpp"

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

class WholeScanValidation : public Validation {
 public:
  using Validation::Validation;

  static std::vector<float> thresholds(const StoreIndex& /*store*/,
                                       const std::vector<CasePool>& /*pools*/) {
    return {};
  }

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

  /// A finding's prevalence, at which calibrated probabilities give the greatest sum of sensitivity
  /// and specificity.
  static std::vector<float> thresholds(const StoreIndex& store,
                                       const std::vector<CasePool>& pools) {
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

  [[nodiscard]] Scores raw_scores() const override {
    FindingScores scores{table()};
    scores.apply(spec.model.plan.thresholds);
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

  void complete_model(Model& model, const StoreIndex& store, const std::vector<std::size_t>& rows,
                      const Recipe& recipe) const override {
    if (!recipe.augmentation.keeps_priors) {
      // Its probabilities are for the cases as they were drawn.
      model.plan.thresholds = ItsValidation::thresholds(
          store, pools_for(store, {.cases = rows, .augmentation = recipe.augmentation}));
      return;
    }
    model.plan.thresholds = ItsValidation::thresholds(store, {CasePool{rows}});
    model.plan.prior_shifts = prior_shifts(store, rows);
    model.shift_logits(1);
    for (std::size_t i = 0; recipe.objective.is_focal && i < model.plan.thresholds.size(); ++i)
      model.plan.thresholds[i] =
          under_focal_loss(model.plan.thresholds[i], model.plan.prior_shifts[i]);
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
