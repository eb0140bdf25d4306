#include "voxtrain/run/history.hpp"

#include <algorithm>
#include <numeric>

namespace voxtrain {
namespace {

/// Calls `visit(dataset, description, units, field)`, where `field` gives a record's member.
template <class Visit>
void for_each_column(const Visit& visit) {
  visit("train/loss", "Cross-entropy minus soft Dice, the mean over the batch", "",
        [](auto& step) -> auto& { return step.loss; });
  visit("train/learning_rate", "The rate that the step used", "",
        [](auto& step) -> auto& { return step.learning_rate; });
  visit("train/gradient_norm", "Before clipping; where it is not finite, the step was skipped", "",
        [](auto& step) -> auto& { return step.gradient_norm; });
  visit("train/seconds", "Training time so far, over all restarts", "s",
        [](auto& step) -> auto& { return step.seconds; });
  visit("train/samples", "Samples so far", "", [](auto& step) -> auto& { return step.samples; });
  visit("train/data_seconds", "Waiting for data, the mean over ranks", "s",
        [](auto& step) -> auto& { return step.phases.data; });
  visit("train/compute_seconds", "Computing, the mean over ranks", "s",
        [](auto& step) -> auto& { return step.phases.compute; });
  visit("train/all_reduce_seconds",
        "Waiting for all-reduce and for slower ranks, the mean over ranks", "s",
        [](auto& step) -> auto& { return step.phases.all_reduce; });
  visit("train/slowest_rank", "The rank that took longest over data and compute", "",
        [](auto& step) -> auto& { return step.slowest_rank; });
}

template <class Field>
using ValueOf = std::remove_reference_t<std::invoke_result_t<Field, StepRecord&>>;

}  // namespace

PhaseSeconds& PhaseSeconds::operator+=(const PhaseSeconds& other) {
  data += other.data;
  compute += other.compute;
  all_reduce += other.all_reduce;
  return *this;
}

void write_history(h5::File& file, const History& history) {
  std::vector<std::int64_t> steps(history.size());
  std::iota(steps.begin(), steps.end(), 1);
  file.write("train/step", steps, {.description = "Counted from 1"});
  for_each_column(
      [&]<class Field>(const char* name, const char* description, const char* units, Field field) {
        std::vector<ValueOf<Field>> column(history.size());
        std::ranges::transform(history, column.begin(), field);
        file.write(name, column, {.description = description, .units = units});
      });
}

History read_history(const h5::File& file) {
  History history(file.read<std::int64_t>("train/step").size());
  for_each_column([&]<class Field>(const char* name, const char* /*description*/,
                                   const char* /*units*/, Field field) {
    const auto column = file.read<ValueOf<Field>>(name);
    if (column.size() != history.size())
      file.fail_as_damaged(concat(name, " has the wrong length"));
    for (std::size_t i = 0; i < column.size(); ++i) field(history[i]) = column[i];
  });
  return history;
}

}  // namespace voxtrain
