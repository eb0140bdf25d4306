// Each task's form. Its keys and names are promised; see docs/formats.md.
#include "../formulas.hpp"

namespace voxtrain {
namespace {

using formulas::mean;

bool is_known(const Scores& scores, std::size_t row, std::size_t label) {
  return scores.knows(row, label);
}

bool is_undrawn(const Scores& scores, std::size_t row, std::size_t label) {
  return !scores.is_drawn(row, label);
}

bool is_absent(const Scores& scores, std::size_t row, std::size_t label) {
  return scores.is_drawn(row, label) && !scores.knows(row, label);
}

template <std::size_t Which>
bool is_zero(const Scores& scores, std::size_t row, std::size_t label) {
  return scores.at(Which, row, label) == 0;
}

bool is_true(const Scores& scores, std::size_t row, std::size_t label) {
  return scores.at(Scores::truth, row, label) > 0;
}

constexpr Tally known_cases{"cases", is_known, {"cases", 7}};
constexpr const char* by_cell = "By case and label";
constexpr const char* by_known_cell = "By case and label; NaN where there is none";
constexpr Measure true_answer{"reference", by_known_cell, "reference", "reference_"};
constexpr Formula sensitivity_row{
    {"sensitivity", "Sensitivity"}, formulas::sensitivity, {"sensitivity", 13}};
constexpr Formula specificity_row{
    {"specificity", "Specificity"}, formulas::specificity, {"specificity", 13}};

}  // namespace

const ScoreForm& ScoreForm::of(tasks::Segmentation /*task*/) {
  static constexpr Measure kept[]{
      {"dice", "Dice"},
      {"iou", "IoU"},
      {.dataset = "hd95", .description = "HD95", .units = "mm"},
      {"surface_dice", "Surface Dice"},
      {.dataset = "predicted_volume", .description = "Predicted volume", .units = "mL"},
      {.dataset = "reference_volume", .description = "Reference volume", .units = "mL"}};
  static constexpr Formula rows[]{
      {{"dice", "Dice"}, mean<Scores::dice>, {"Dice", 8}},
      {{"iou", "IoU"}, mean<Scores::iou>, {"IoU", 8}},
      {{"hd95", "HD95", "mm", 2}, mean<Scores::hd95>, {"HD95", 9}},
      {{"surface_dice", "Surface Dice"}, mean<Scores::surface_dice>, {"surface", 9}},
      {{"predicted_volume", "Predicted volume", "mL", 2}, mean<Scores::predicted_volume>},
      {{"reference_volume", "Reference volume", "mL", 2}, mean<Scores::reference_volume>}};
  // A label that only one mask has scores 0, and has no HD95.
  static constexpr Tally counts[]{
      known_cases,
      {"absent", is_absent, {"absent", 8}},
      {"false_positives", is_zero<Scores::reference_volume>, {"false positive", 16}},
      {"missed", is_zero<Scores::predicted_volume>, {"missed", 8}},
      {"not_drawn", is_undrawn, {"not drawn", 11}, true}};
  static constexpr ScoreForm form{.shape = Shape::masks,
                                  .measures = kept,
                                  .metrics = rows,
                                  .tallies = counts,
                                  .headline = {"mean_dice", "mean Dice"},
                                  .labels_key = "labels",
                                  .null_keys = "mean_dice",
                                  .names_dataset = "label_name",
                                  .label_description = ": the mean over cases",
                                  .overall_prefix = "mean_"};
  return form;
}

const ScoreForm& ScoreForm::of(tasks::Classification /*task*/) {
  // The truth is kept as each case's class.
  static constexpr Measure kept[]{{"probability", "By case and class", "probabilities", "p_"}};
  static constexpr Formula rows[]{
      {{"auc", "AUC"}, formulas::auc, {"AUC", 6}}, sensitivity_row, specificity_row};
  static constexpr Formula whole[]{{{"accuracy", "Accuracy"},
                                    formulas::accuracy,
                                    {},
                                    "The share of cases whose most likely class is true"}};
  static constexpr Tally counts[]{{"cases", is_true}};
  static constexpr ScoreForm form{.shape = Shape::classes,
                                  .measures = kept,
                                  .metrics = rows,
                                  .whole_metrics = whole,
                                  .tallies = counts,
                                  .headline = rows[0],
                                  .runner_up = "accuracy",
                                  .labels_key = "classes",
                                  .null_keys = "auc,accuracy",
                                  .names_dataset = "class_name",
                                  .names_description = "The name of each class",
                                  .label_prefix = "class_",
                                  .label_description = " of each class against the rest"};
  return form;
}

const ScoreForm& ScoreForm::of(tasks::Findings /*task*/) {
  static constexpr Measure kept[]{{"finding_probability", by_cell, "predicted", "p_"},
                                  true_answer,
                                  {"found", by_cell, nullptr, "finding_"}};
  static constexpr Formula rows[]{{{"auc", "AUC"}, formulas::auc, {"auc", 10}},
                                  {{"average_precision", "Average precision"},
                                   formulas::average_precision,
                                   {"average_precision", 19}},
                                  sensitivity_row,
                                  specificity_row};
  static constexpr Tally counts[]{known_cases, {"positives", is_true}};
  static constexpr ScoreForm form{.shape = Shape::findings,
                                  .measures = kept,
                                  .metrics = rows,
                                  .tallies = counts,
                                  .headline = rows[0],
                                  .runner_up = "average_precision",
                                  .labels_key = "findings",
                                  .null_keys = "auc",
                                  .names_dataset = "finding_name"};
  return form;
}

const ScoreForm& ScoreForm::of(tasks::Regression /*task*/) {
  static constexpr Measure kept[]{{"value", by_cell, "predicted", "value_"}, true_answer};
  static constexpr Formula rows[]{
      {{"mae", "Mean absolute error", "", 4, true}, formulas::absolute_error, {"mae", 10}},
      {{"rmse", "RMSE", "", 4, true}, formulas::root_square_error, {"rmse", 10}},
      {{"r2", "R²"}, formulas::explained_variance, {"r2", 10}}};
  static constexpr ScoreForm form{.shape = Shape::numbers,
                                  .measures = kept,
                                  .metrics = rows,
                                  .tallies = {&known_cases, 1},
                                  .headline = rows[0],
                                  .runner_up = "rmse",
                                  .labels_have_own_units = true,
                                  .labels_key = "values",
                                  .null_keys = "mae,rmse,r2",
                                  .names_dataset = "value_name"};
  return form;
}

const ScoreForm& ScoreForm::of(tasks::Restoration /*task*/) {
  static constexpr Measure kept[]{{"error", by_cell, "predicted", "error_"},
                                  {"error_if_blank", by_known_cell, "error_if_blank", "if_blank_"}};
  static constexpr Formula rows[]{{{"restoration_error", "Restoration error", "", 4, true},
                                   mean<Scores::predicted>,
                                   {"restoration_error", 19}},
                                  {{"blank_error", "Error if left blank", "", 4, true},
                                   mean<Scores::truth>,
                                   {"blank_error", 13}}};
  static constexpr ScoreForm form{.shape = Shape::numbers,
                                  .measures = kept,
                                  .metrics = rows,
                                  .tallies = {&known_cases, 1},
                                  .headline = rows[0],
                                  .runner_up = "blank_error",
                                  .labels_key = "channels",
                                  .null_keys = "restoration_error",
                                  .names_dataset = "channel_name"};
  return form;
}

}  // namespace voxtrain
