#include "voxtrain/api/train.hpp"

#include <algorithm>
#include <limits>

#include "compute_options.hpp"
#include "post_options.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/run/pooling.hpp"

namespace voxtrain {
namespace {

constexpr std::int64_t most_steps = 16'000'000;  // the optimiser counts them in fp32

std::optional<Length> length_from(const Arguments& arguments) {
  const auto steps = arguments.integer("steps", 1, most_steps);
  const auto seconds = arguments.seconds("train-for");
  require<UsageError>(!steps || !seconds,
                      "--steps and --train-for both set the schedule's length; give one of them");
  if (!steps && !seconds) return std::nullopt;
  return Length{steps.value_or(0), seconds.value_or(0)};
}

std::optional<int> fold_from(const Arguments& arguments) {
  const auto text = arguments.text("fold");
  if (!text || lower_case(*text) == "each") return std::nullopt;
  if (lower_case(*text) == "all") return all_folds;
  const std::int64_t fold = parse_integer(*text).value_or(-1);
  if (fold < 0 || fold >= max_folds)
    arguments.reject("fold", "a fold's number, from 0, or all, or each");
  return static_cast<int>(fold);
}

std::optional<Spacing> spacing_from(const Arguments& arguments) {
  const auto spacing = arguments.spacing("spacing");
  if (spacing && std::ranges::max(*spacing) > 1000)
    arguments.reject("spacing", "at most 1000 millimetres");
  return spacing;
}

std::optional<std::string> loss_from(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const NamedLoss& loss : losses) names.emplace_back(loss.name);
  return arguments.choice("loss", names);
}

std::optional<Length> interval_from(const Arguments& arguments, const std::string& name) {
  const auto text = arguments.text(name);
  if (!text) return std::nullopt;
  const std::int64_t steps = parse_integer(*text).value_or(0);
  const Length interval{steps, parse_seconds(*text).value_or(0)};
  if (interval.steps <= 0 && interval.seconds <= 0)
    arguments.reject(name, "a number of steps, or a time such as 10m");
  return interval;
}

TrainOptions options_from(const Arguments& arguments) {
  return {
      .store = arguments.operands()[0],
      .run = arguments.operands()[1],
      .backup = arguments.text("backup-to").value_or(""),
      .init_from = arguments.text("init-from").value_or(""),
      .network_file = network_file_from(arguments),
      .choices = {.recipe = arguments.choice("recipe", {"fast", "nnunet"}),
                  .length = length_from(arguments),
                  .batch_size = arguments.count("batch-size"),
                  .learning_rate = arguments.positive("learning-rate"),
                  .fold = fold_from(arguments),
                  .seed = arguments.integer("seed", 0, std::numeric_limits<std::int64_t>::max()),
                  .mirror_axes = arguments.axes("mirror-axes"),
                  .spacing = spacing_from(arguments),
                  .network = network_overrides(arguments),
                  .loss = loss_from(arguments),
                  .augmentation =
                      arguments.choice("augmentation", {strengths.begin(), strengths.end()}),
                  .plan_memory = arguments.bytes("plan-memory"),
                  .frozen = arguments.names("freeze"),
                  .label_weights = arguments.numbers_by_name("label-weights", 0, 1000),
                  .post = post_choices_from(arguments)},
      .pretrains = arguments.flag("pretrain"),
      .accept_changes = arguments.flag("accept-changes"),
      .micro_batch = arguments.count("micro-batch"),
      .split = split_from(arguments),
      .loading = load_options_from(arguments),
      .loader_threads = loader_threads_from(arguments),
      .checkpoint_every =
          interval_from(arguments, "checkpoint-every").value_or(TrainOptions().checkpoint_every),
      .validate_every = arguments.text("validate-every") == "never"
                            ? Length()
                            : interval_from(arguments, "validate-every"),
      .surface_tolerance =
          arguments.positive("surface-tolerance").value_or(TrainOptions().surface_tolerance),
      .keeps_all_components = arguments.flag("all-components"),
      .stop_after_steps = arguments.integer("stop-after-steps", 1, most_steps),
      .stop_after_seconds = arguments.seconds("stop-after"),
      .profiles = arguments.flag("profile"),
      .draws_snapshots = !arguments.flag("no-pictures"),
      .scrutiny = scrutiny_from(arguments, false)};
}

Outcome run_train(const Arguments& arguments, api::Session& session) {
  catch_stop_signals();
  const TrainOptions options = options_from(arguments);
  if (lower_case(arguments.text("fold").value_or("")) != "each") {
    const RunOutcome outcome = api::train(session, options, compute_from(arguments));
    return {describe(outcome), outcome.stop == Stop::no ? ExitStatus::done : ExitStatus::paused};
  }
  const auto [is_paused, runs] = api::train_each_fold(session, options, compute_from(arguments));
  if (is_paused) return {"paused; run the same command again to go on\n", ExitStatus::paused};
  if (runs.empty()) return {};
  return {concat(describe_folds(runs), '\n', describe(pooled_scores(runs)),
                 "report: ", RunFolder{options.run}.report().string(), '\n')};
}

}  // namespace

Command train_command() {
  const Options schedule{
      {"steps", "N", "the schedule's length in steps (from the recipe)"},
      {"train-for", "TIME", "or in training time, summed over restarts, such as 10m"},
      {"batch-size", "N", "over all ranks (from the recipe and the rank count)"},
      {"learning-rate", "RATE", "at its peak (from the recipe, the batch and the length)"},
      {"recipe", "NAME", "fast or nnunet (fast)"},
      {"loss", "NAME", "balanced, dice, focal, tversky or top-k (the recipe's)"},
      {"label-weights", "LIST", "in the loss, such as tumour=3,cyst=2 (1 each)"},
      {"augmentation", "NAME", "none, light or strong (as the run measures that it needs)"},
      {"spacing", "ZxYxX", "to train at, in millimetres; no finer than the store's (planned)"},
      {"plan-memory", "SIZE",
       "plan the largest patch, with a residual encoder, for this, such as 40G"},
      {"mirror-axes", "AXES",
       "to flip along: some of lr,ap,si, or all, or none (as the run measures)"},
      {"fold", "K", "to hold out; all for none; each for all, into RUN/fold-K (the first)"},
      {"init-from", "RUN",
       "start from a run, a folder of folds or a model: its spacing, patch and weights"},
      {"freeze", "PATTERNS", "parameters that do not learn, such as encoder.0,*.norm.*"},
      {"pretrain", "", "learn from the images alone, by restoring hidden blocks; for --init-from"},
      {"seed", "N", "of the weights and the samples (0)"}};
  const Options invocation{
      {"stop-after", "TIME", "pause with a checkpoint after this long"},
      {"stop-after-steps", "N", "or after this many more steps"},
      {"checkpoint-every", "WHEN", "a number of steps, or a time (10m)"},
      {"backup-to", "URL", "keep a copy of the run in a bucket or a folder, and resume from it"},
      {"validate-every", "WHEN", "a number of steps, a time, or never (a fifth of the schedule)"},
      tolerance_option,
      all_components_option,
      {"no-pictures", "", "keep patients' slices out of results.h5 and the report"},
      allow_option,
      {"accept-changes", "", "resume although the store, network or schedule changed"},
      {"profile", "", "after the last step, print each operation's share of one"},
      split_option,
      {"micro-batch", "N", "the most samples that a rank holds at once (what fits)"}};
  return {"train",
          "STORE RUN",
          "Train, then score the validation cases; run again, it resumes",
          "mpirun -n 2 voxtrain train data/hippocampus results/hippocampus --train-for 10m",
          schedule + network_options() + post_options() + invocation + load_options() +
              compute_options(),
          run_train};
}

}  // namespace voxtrain
