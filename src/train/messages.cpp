// What a run says of itself, at its start and at its end.
#include "lineage.hpp"
#include "starting.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/train/train.hpp"

namespace voxtrain {
namespace {

void warn_of_trained_cases(const Run& run) {
  const std::vector<std::size_t>& rows = run.validation_cases;
  const Caveats caveats = caveats_for(run.state.lineage.value_or(Lineage()), run.store, rows);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (caveats.was_trained_on(i)) names.push_back(run.store.names[rows[i]]);
  }
  if (!names.empty())
    warn("these weights were or will be trained on ", names.size(), " of the ",
         counted(std::ssize(rows), "validation case"),
         run.store.groups.empty() ? "" : " or on their patients",
         ", which are left out of the score: ", some_of(names));
  if (caveats.may_be_trained_on && !rows.empty())
    warn(
        "it is not known which cases these weights were trained on before; any that are "
        "validated now will flatter the score");
}

const char* reason_for(Stop stop) {
  if (stop == Stop::signal) return "on a signal";
  return stop == Stop::allocation ? "near the end of the allocation" : "as asked";
}

}  // namespace

void announce(const Run& run) {
  const auto& [identity, network, recipe, length, batch_size, learning_rate, fold, seed, init_from,
               spacing, reason, plan_memory, channels, frozen, label_weights, post,
               has_given_weights, draws_snapshots] = run.state.settings;
  note("network: ", show(network), spacing ? ", at " + show(*spacing) : "");
  if (!reason.empty()) note("plan: ", reason);
  note("recipe: ", recipe.name, ", batch ", batch_size, ", learning rate ", learning_rate, ", ",
       length.steps > 0 ? counted(length.steps, "step") : show_seconds(length.seconds), ", loss ",
       recipe.loss, ", augmentation ", show_strength(recipe), ", mirroring ",
       show_mirroring(recipe));
  if (post != PostProcessing()) note("post-processing: ", show(post));
  note("fold ", fold == all_folds ? "all" : concat(fold), ": ",
       counted(std::ssize(run.training_cases), "case"), " to train on, ",
       run.validation_cases.size(), " to validate");
  if (fold != all_folds && run.validation_cases.empty())
    warn("fold ", fold,
         " holds no case out, so the model will have no score; choose another --fold");
  for (const std::string& finding : run.state.course.findings) note("checkup: ", finding);
  if (const auto aside = std::ssize(run.state.course.set_aside); aside > 0)
    note("checkup: ", aside, " of the training cases are set aside, for at most ",
         fixed(100 * recipe.freedom.checkups.back(), 0), "% of the run");
  if (!run.state.history.empty()) note("resuming after step ", run.state.history.size());
  warn_of_trained_cases(run);
}

std::string describe(const RunOutcome& run) {
  const RunFolder& folder = run.folder;
  if (run.was_finished)
    return concat(folder.path.string(), " is already finished; its scores are in ",
                  folder.summary().string(), '\n');
  if (run.stop != Stop::no)
    return concat("paused ", reason_for(run.stop),
                  run.is_trained ? concat(" with ", run.validated, " of ", run.validation_cases,
                                          " cases validated")
                                 : concat(" after step ", run.steps),
                  "; run the same command again to go on\n");
  std::string report;
  if (const std::optional<Evaluation>& evaluation = run.evaluation) {
    report = describe(evaluation->scores);
    if (!evaluation->despeckled_labels.empty()) {
      report += concat("that is without the pieces dropped from label  ",
                       join(evaluation->despeckled_labels, ", "), "; with them, it is ",
                       fixed(evaluation->raw_score, 4), '\n');
    }
  }
  return concat(report, "model: ", folder.model().string(), "\nreport: ", folder.report().string(),
                '\n');
}

}  // namespace voxtrain
