#include "validation_schedule.hpp"
#include "train_task.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/store/structures.hpp"

namespace voxtrain {

ValidationSchedule::ValidationSchedule(const Scoring& scoring, const std::optional<Length>& every,
                                       Run& run, RunWriter& writer, Votes& votes)
    : scoring_(scoring), every_(every), run_(run), writer_(writer), votes_(votes) {
  const std::size_t all = run.validation_cases.size();
  sample_.resize(std::min(all, part_of<TrainTask>(run.store.task()).curve_cases()));
  for (std::size_t i = 0; i < sample_.size(); ++i) sample_[i] = i * all / sample_.size();
}

std::vector<std::size_t> ValidationSchedule::sampled_cases() const {
  std::vector<std::size_t> cases = sample_;
  for (std::size_t& entry : cases) entry = run_.validation_cases[entry];
  return cases;
}

bool ValidationSchedule::is_due() const {
  const History& history = run_.state.history;
  const Length& length = run_.state.settings.length;
  if (run_.validation_cases.empty() || run_.is_trained()) return false;
  const Length every = every_.value_or(Length{divide_up(length.steps, 5), length.seconds / 5});
  const double before = history.size() > 1 ? history[history.size() - 2].seconds : 0;
  const bool is_time =
      every.steps > 0 ? std::ssize(history) % every.steps == 0
                      : every.seconds > 0 && std::floor(history.back().seconds / every.seconds) >
                                                 std::floor(before / every.seconds);
  if (!is_time || every_) return is_time;
  // A pass costs about a third of a sample, so this holds validation under a twelfth of the time.
  const std::vector<std::int64_t>& earlier = run_.state.curve.steps;
  const std::int64_t samples_since =
      history.back().samples - (earlier.empty() ? 0 : history[earlier.back() - 1].samples);
  std::int64_t passes = 0;
  for (const std::size_t row : sampled_cases())
    passes +=
        part_of<TrainTask>(run_.store.task())
            .passes_over(run_.view().rows[row].geometry.extent, run_.state.settings.network.patch);
  return samples_since >= std::max<std::int64_t>(4 * passes, 100);
}

void ValidationSchedule::validate_sample() {
  ValidationState state;
  const auto validation = part_of<TrainTask>(run_.store.task())
                              .validation(scoring_, {run_.model(), sampled_cases(), state, false});
  while (validation->score_some() && !validation->is_complete()) {
    const Stop stop = votes_.take().stop;
    if (stop == Stop::signal || stop == Stop::allocation) return;
  }
  if (!validation->is_complete()) return;
  Evaluation evaluation = validation->conclude();
  const double score = evaluation.raw_score;
  note("step ", run_.state.history.size(), ": ", headline_metric(run_.store.task()).title, ' ',
       show({score}, 4), " on ", counted(counted_cases(evaluation.scores), "validation case"));
  if (run_.record(score, std::move(evaluation))) writer_.save_best(run_);
}

Stop ValidationSchedule::validate_all() {
  if (run_.validation_cases.empty()) return Stop::no;
  ValidationState& state = run_.state.validation;
  const auto validation =
      part_of<TrainTask>(run_.store.task())
          .validation(scoring_, {run_.model(), run_.validation_cases, state, true,
                                 labels_in_pieces(run_.store, run_.training_cases)});
  const std::size_t first = state.done.size();
  std::size_t saved = first;
  Progress progress("validating", "cases");
  while (validation->score_some() && !validation->is_complete()) {
    const Vote vote = votes_.take();
    if (vote.stop != Stop::no) validation->settle();
    if (state.done.size() > saved && (vote.disk.checkpoint_due || vote.stop != Stop::no)) {
      writer_.save_checkpoint(run_);
      saved = state.done.size();
    }
    if (vote.stop != Stop::no) return vote.stop;
    progress.update(static_cast<std::int64_t>(state.done.size() - first),
                    static_cast<std::int64_t>(run_.validation_cases.size() - first));
  }
  if (run_.record(validation->raw_score(sample_), validation->conclude())) writer_.save_best(run_);
  return Stop::no;
}

}  // namespace voxtrain
