#include "run.hpp"
#include "lineage.hpp"
#include "train_task.hpp"
#include "voxtrain/run/pooling.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

Run::Run(const StoreIndex& its_store, Checkpoint start, bool was_changed)
    : store(its_store), state(std::move(start)), is_changed(was_changed) {
  if (const auto& spacing = state.settings.spacing) coarse_view = index_at(store, *spacing);
  if (state.settings.channels.empty()) state.settings.channels = store.plan.channels;
  const int fold = state.settings.fold;
  const std::uint32_t bit = fold == all_folds ? 0 : 1U << static_cast<unsigned>(fold);
  training_cases = training_rows(store, fold);
  for (std::size_t index = 0; index < store.rows.size(); ++index) {
    if ((store.rows[index].validates_in & bit) != 0) validation_cases.push_back(index);
  }
  Lineage lineage = state.lineage.value_or(Lineage());
  const Caveats known = caveats_for(lineage, store, training_cases);
  for (std::size_t i = 0; i < training_cases.size(); ++i) {
    if (!known.was_trained_on(i)) new_cases.push_back(training_cases[i]);
  }
  lineage.add(lineage_of(store, fold));
  state.lineage = std::move(lineage);
  require(!training_cases.empty(), store.folder.string(), ": fold ", fold,
          " has no case to train on; give --fold all");
}

double Run::fraction_done() const {
  const History& history = state.history;
  return history.empty()
             ? 0
             : state.settings.length.fraction(std::ssize(history), history.back().seconds);
}

std::vector<std::size_t> Run::drawn_cases() const {
  std::vector<std::size_t> rows;
  std::ranges::set_difference(training_cases, state.course.set_aside, std::back_inserter(rows));
  return rows;
}

Model Run::model() const {
  Model model{view().plan, state.learnt.parameters,
              store.fingerprints.norms(store.fingerprints.layout.of_scan()),
              state.lineage.value_or(Lineage::unknown())};
  model.plan.network = state.settings.network;
  model.plan.mirror_axes = recipe().augmentation.mirror;
  model.plan.channels = state.settings.channels;
  part_of<TrainTask>(store.task())
      .complete_model(model, store, training_cases, state.settings.recipe);
  if (!drops_specks) model.plan.specks.clear();
  model.plan.post = state.settings.post;
  return model;
}

Results Run::results(std::size_t steps, bool is_final) const {
  Results results{.settings = state.settings,
                  .history = {state.history.data(), state.history.data() + steps},
                  .curve = state.curve,
                  .evaluation = evaluation,
                  .is_final = is_final,
                  .store_doubts = store.doubts,
                  .store_folds = folds_of(store),
                  .findings = state.course.findings};
  for (const std::size_t row : validation_cases)
    results.validation_cases.push_back(store.names[row]);
  return results;
}

bool Run::record(double curve_score, Evaluation latest) {
  Curve& curve = state.curve;
  if (curve.steps.empty() || curve.steps.back() != std::ssize(state.history))
    curve.steps.push_back(std::ssize(state.history));
  curve.scores.resize(curve.steps.size());
  curve.scores.back() = curve_score;
  evaluation = std::move(latest);
  return curve.best(store.task()) + 1 == curve.scores.size();
}

}  // namespace voxtrain
