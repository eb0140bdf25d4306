#include "segmentation.hpp"
#include "../train_task.hpp"
#include "voxtrain/store/structures.hpp"

namespace voxtrain {
namespace {

class TrainingOnMasks final : public TrainTask {
  void complete_fast_recipe(Recipe& recipe, const DataPlan& plan,
                            double /*visits*/) const override {
    recipe.optimiser = optimiser_for_patches;
    recipe.set_loss("balanced");
    recipe.augmentation.foreground = 0.75F;
    recipe.augmentation.off_centre = 0.3F;
    recipe.augmentation.favours_rare_labels = true;
    recipe.freedom = {.strengthens = true, .may_mirror = plan.mirror_axes};
  }

  Schedule fast_schedule(const StoreIndex& store, const Extent& patch) const override {
    return schedule_for_patches(store, patch);
  }

  /// A case goes by its rarest label, if that is rare.
  std::vector<int> kinds_of_cases(const StoreIndex& store) const override {
    const std::vector<double> frequencies = label_frequencies(store);
    std::vector<int> kinds(store.rows.size(), frequencies.empty() ? 0 : blank);
    for (std::size_t row = 0; row < kinds.size(); ++row) {
      double rarest = 0.25;
      for (int label = 1; label < std::ssize(frequencies); ++label) {
        if (!has_label(store, row, label)) continue;
        kinds[row] = frequencies[label] < rarest ? label : std::max(kinds[row], 0);
        rarest = std::min(rarest, frequencies[label]);
      }
    }
    return kinds;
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

const TrainTask& TrainTask::of(tasks::Segmentation /*task*/) { return the<TrainingOnMasks>(); }

}  // namespace voxtrain
