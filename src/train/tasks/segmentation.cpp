#include <algorithm>

#include "segmentation.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/scores/scores_json.hpp"
#include "voxtrain/store/structures.hpp"
#include "voxtrain/train/train_task.hpp"

namespace voxtrain {
namespace {

class TrainingOnMasks final : public TrainTask {
  void complete_fast_recipe(Recipe& recipe, const DataPlan& plan, double visits) const override {
    recipe.optimiser = optimiser_for_patches;
    recipe.set_loss("balanced");
    recipe.augmentation.foreground = 0.75F;
    recipe.augmentation.off_centre = 0.3F;
    recipe.augmentation.favours_rare_labels = true;

    // Labels in a fixed arrangement are told apart by it, so they take far longer to gain from
    // being mirrored, or changed much, than a lesion that may be anywhere.
    const bool is_arranged = plan.mirror_axes != AxisSet{true, true, true};
    if (visits >= (is_arranged ? 200 : 40)) recipe.set_strength("strong");
    if (visits >= (is_arranged ? 2000 : 40)) recipe.augmentation.mirror = plan.mirror_axes;
  }

  Schedule fast_schedule(const StoreIndex& store, const Extent& patch) const override {
    return schedule_for_patches(store, patch);
  }

  void complete_model(Model& model, const StoreIndex& store, const std::vector<std::size_t>& rows,
                      const Recipe& /*recipe*/) const override {
    model.plan.specks = speck_rules(store, rows);
  }

  std::size_t curve_cases() const override { return 64; }

  std::int64_t passes_over(const Extent& scan, const Extent& patch) const override {
    std::int64_t windows = 1;
    for (int axis = 0; axis < 3; ++axis)
      windows *= std::ssize(window_starts(scan[axis], patch[axis]));
    return windows;
  }

  std::unique_ptr<Validation> validation(const Scoring& scoring,
                                         ValidationSpec spec) const override {
    return validate_masks(scoring, std::move(spec));
  }

  // The best case, the one nearest to the median, and the worst.
  std::vector<Snapshot> choose_pictures(std::span<const Snapshot> all,
                                        const Scores& scores) const override {
    if (all.empty()) return {};
    const std::vector<std::int64_t> order = std::get<MaskScores>(scores).best_first();
    const auto distance_from = [&](std::size_t place) {
      return [&, place](const Snapshot& picture) {
        return std::abs(std::ranges::find(order, picture.case_index) - order.begin() -
                        static_cast<std::int64_t>(place));
      };
    };
    std::vector<Snapshot> chosen;
    for (const std::size_t place : {std::size_t{0}, order.size() / 2, order.size() - 1}) {
      const std::int64_t row = std::ranges::min_element(all, {}, distance_from(place))->case_index;
      std::ranges::copy_if(all, std::back_inserter(chosen),
                           [&](const Snapshot& picture) { return picture.case_index == row; });
    }
    return chosen;
  }

  void complete_pooled(Evaluation& pooled, std::span<const FinishedRun> runs) const override {
    std::vector<double> dice;
    for (const FinishedRun& run : runs) {
      const std::optional<Evaluation>& own = run.results.evaluation;
      if (!own || (!own->keep_largest.empty() && own->raw_dice.empty())) return;
      append(dice, own->raw_dice.empty() ? std::get<MaskScores>(run.scores).values[MaskScores::dice]
                                         : own->raw_dice);
    }
    MaskScores raw = std::get<MaskScores>(pooled.scores);
    raw.values[MaskScores::dice] = pooled.raw_dice = dice;
    pooled.raw_score = headline(raw);
  }

  Json summary(const std::optional<Evaluation>& evaluation) const override {
    if (!evaluation)
      return {{"mean_dice", nullptr}, {"labels", Json::object()}, {"cases", Json::object()}};
    Json json = json_of(evaluation->scores);
    json.update(
        {{"keep_largest", evaluation->keep_largest}, {"raw_mean_dice", evaluation->raw_score}});
    return json;
  }
};

}  // namespace

Schedule schedule_for_patches(const StoreIndex& store, const Extent& patch) {
  double patches = 0;
  for (const CaseRow& row : store.rows)
    patches += std::max(
        1.0, static_cast<double>(voxels(row.geometry.extent)) / static_cast<double>(voxels(patch)));
  const int batch = is_flat(patch) ? 8 : 2;
  return {batch, 0.01, round_steps(20 * patches / batch)};
}

const TrainTask& TrainTask::of(tasks::Segmentation /*task*/) {
  static const TrainingOnMasks part;
  return part;
}

}  // namespace voxtrain
