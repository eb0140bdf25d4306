#include <algorithm>
#include <set>

#include "phases.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/store/shard.hpp"

namespace voxtrain {
namespace {

/// Positions among the fold's cases, largest first, so that the cases of a round take similar
/// times.
std::vector<std::int64_t> cases_left(const Job& job) {
  const std::vector<std::size_t>& cases = job.run.validation_cases();
  const std::set done(job.run.state.validation.done.begin(), job.run.state.validation.done.end());
  std::vector<std::int64_t> left;
  for (std::int64_t position = 0; position < std::ssize(cases); ++position) {
    if (!done.contains(position)) left.push_back(position);
  }
  std::ranges::stable_sort(left, std::greater{}, [&](std::int64_t position) {
    return job.store.case_bytes(cases[position]);
  });
  return left;
}

/// Empty if a signal came. A time limit waits for the case, so that every invocation gets
/// somewhere.
ValidationState score_case(const Job& job, Predictor& predictor, CaseReader& reader,
                           std::int64_t position) try {
  const std::size_t index = job.run.validation_cases()[position];
  const auto read_image = [&](const Box& box, Half* image) {
    job.source.read_image(index, box, image);
  };
  const auto keep_going = [&] {
    job.cluster.progress();
    return stop_signal() == 0;
  };
  const auto predicted = predictor.predict(job.store.rows[index].geometry, read_image, keep_going);
  if (!predicted) return {};
  ValidationState scored{.done = {position}};
  count_overlaps(position, predicted->values, reader.read_original_mask(index).values,
                 scored.overlaps);
  for (Overlap& overlap : scored.overlaps)
    overlap.label = job.store.plan.labels.at(overlap.label).value;
  return scored;
} catch (const Error& error) {
  fail("validating ", job.store.names[job.run.validation_cases()[position]], ": ", error.what());
}

}  // namespace

Run::Vote::Stop validate(const Job& job) {
  Cluster& cluster = job.cluster;
  ValidationState& state = job.run.state.validation;
  const Model model = job.run.model();
  Predictor predictor(job.device, model, job.options.precision, {});
  CaseReader reader(job.store);

  const std::vector<std::int64_t> left = cases_left(job);
  std::size_t saved = state.done.size();
  Progress progress("validating", "cases");
  for (std::size_t first = 0; first < left.size(); first += cluster.size()) {
    const std::size_t mine = first + cluster.rank();
    const ValidationState scored = cluster.together([&] {
      return mine < left.size() ? score_case(job, predictor, reader, left[mine])
                                : ValidationState();
    });
    std::ranges::copy(cluster.gather(scored.done), std::back_inserter(state.done));
    std::ranges::copy(cluster.gather(scored.overlaps), std::back_inserter(state.overlaps));
    if (state.done.size() == job.run.validation_cases().size()) break;

    const Run::Vote vote = job.run.agree(cluster.gather_one(job.run.vote()));
    if (state.done.size() > saved && (vote.checkpoint_due || vote.stop != Run::Vote::Stop::no)) {
      job.run.save_checkpoint();
      saved = state.done.size();
    }
    if (vote.stop != Run::Vote::Stop::no) return vote.stop;
    progress.update(static_cast<std::int64_t>(first) + cluster.size(), std::ssize(left));
  }
  return Run::Vote::Stop::no;
}

}  // namespace voxtrain
