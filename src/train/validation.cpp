#include <set>

#include "lineage.hpp"
#include "validation.hpp"
#include "voxtrain/base/stopping.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

Predictor predictor_for(const Scoring& with, const ValidationSpec& spec) {
  const Model& model = spec.model;
  divide_for_prediction(with.cluster, with.device, {&model, 1}, with.precision, with.split);
  return {with.device,
          with.cluster,
          {&model, 1},
          {.precision = with.precision,
           // For the confidence of a mask that has lost its specks.
           .keeps_uncertainty =
               spec.is_final && (!model.plan.specks.empty() || model.plan.post.drops_pieces()),
           .threads = with.threads}};
}

}  // namespace

Validation::Validation(const Scoring& with, ValidationSpec what)
    : scoring(with), spec(std::move(what)), predictor(predictor_for(with, spec)) {
  const std::set done(spec.state.done.begin(), spec.state.done.end());
  for (std::int64_t position = std::ssize(spec.cases); position-- > 0;) {
    if (!done.contains(position)) left_.push_back(position);
  }
  // By size, so that the cases of a round take similar times.
  std::ranges::stable_sort(left_, {}, [&](std::int64_t position) {
    return scoring.store.case_bytes(spec.cases[position]);
  });
}

PreparedCase Validation::view_of(std::size_t index, Team& team, bool heeds_signals) const {
  return {scoring.store.rows[index].geometry.extent,
          [this, index](const Box& box, Half* image) {
            scoring.source.read({index, box}, image, nullptr);
          },
          [this, heeds_signals] {
            scoring.cluster.progress();
            return !heeds_signals || !StopScope::is_requested();
          },
          &team};
}

void Validation::in_teams(std::span<const std::int64_t> positions,
                          const std::function<void(std::int64_t, Team&)>& work) const {
  Team team(scoring.cluster, static_cast<int>(positions.size()));
  const std::int64_t position = positions[team.index()];
  scoring.cluster.together([&] {
    try {
      team.share([&] { work(position, team); });
    } catch (const Error& error) {
      fail("validating ", scoring.store.names[spec.cases[position]], ": ", error.what());
    }
  });
}

std::vector<std::string> Validation::names() const {
  std::vector<std::string> names;
  for (const std::size_t index : spec.cases) names.push_back(scoring.store.names[index]);
  return names;
}

Caveats Validation::caveats() const {
  return caveats_for(spec.model.lineage, scoring.store, spec.cases);
}

std::vector<float> Validation::outputs() const {
  const ValidationState& state = spec.state;
  const std::size_t count = state.outputs.size() / state.done.size();
  std::vector<float> sorted(state.outputs.size());
  for (std::size_t i = 0; i < state.done.size(); ++i)
    std::copy_n(&state.outputs[i * count], count, &sorted[state.done[i] * count]);
  return sorted;
}

bool Validation::score_some() {
  if (left_.empty()) return false;
  Cluster& cluster = scoring.cluster;
  const std::size_t count = std::min<std::size_t>(left_.size(), cluster.replicas());
  const std::vector next(left_.rbegin(), left_.rbegin() + static_cast<std::ptrdiff_t>(count));
  std::future<ValidationState> started;
  std::int64_t own = 0;
  in_teams(next, [&](std::int64_t position, Team& team) { started = score(own = position, team); });
  left_.resize(left_.size() - count);
  settle();
  pending_ = std::move(started);
  pending_position_ = own;
  const bool is_short = !has_room_to_overlap(scoring.store.rows[spec.cases[own]].geometry,
                                             spec.model.plan, cluster.node_size());
  if (left_.empty() || std::ranges::max(cluster.gather_one(is_short ? 1 : 0)) > 0) settle();
  return true;
}

std::future<ValidationState> Validation::at_once(ValidationState scored) {
  std::promise<ValidationState> promise;
  promise.set_value(std::move(scored));
  return promise.get_future();
}

void Validation::settle() {
  Cluster& cluster = scoring.cluster;
  const ValidationState scored = cluster.together([&] {
    if (!pending_.valid()) return ValidationState();
    while (pending_.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout)
      cluster.progress();
    try {
      return pending_.get();
    } catch (const Error& error) {
      fail("validating ", scoring.store.names[spec.cases[pending_position_]], ": ", error.what());
    }
  });
  append(spec.state.done, cluster.gather(scored.done));
  append(spec.state.overlaps, cluster.gather(scored.overlaps));
  append(spec.state.despeckled_overlaps, cluster.gather(scored.despeckled_overlaps));
  append(spec.state.lesions, cluster.gather(scored.lesions));
  append(spec.state.outputs, cluster.gather(scored.outputs));
}

Evaluation Validation::conclude() {
  const Scores scores = raw_scores();
  return {.scores = scores, .raw_score = ranking(scores)};
}

double Validation::raw_score(const std::vector<std::size_t>& positions) const {
  return ranking(subset(raw_scores(), positions));
}

}  // namespace voxtrain
