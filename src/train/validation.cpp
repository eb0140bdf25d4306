#include "validation.hpp"

#include <numeric>
#include <set>

#include "lineage.hpp"
#include "voxtrain/cluster/launcher.hpp"

namespace voxtrain {
namespace {

constexpr std::size_t most_kept_pictures = 64;

std::vector<int> values_of(const std::vector<RegionPlan>& regions) {
  std::vector<int> values(regions.size());
  std::ranges::transform(regions, values.begin(), &RegionPlan::painted);
  return values;
}

template <class Value>
void append(std::vector<Value>& all, const std::vector<Value>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

}  // namespace

Validation::Validation(const Job& job, Model model, std::vector<std::size_t> cases,
                       ValidationState& state, bool is_final)
    : job_(job),
      model_(std::move(model)),
      cases_(std::move(cases)),
      state_(state),
      is_final_(is_final),
      predictor_(job.device, {&model_, 1}, {job.options.precision}) {
  const std::set done(state.done.begin(), state.done.end());
  for (std::int64_t position = std::ssize(cases_); position-- > 0;) {
    if (!done.contains(position)) left_.push_back(position);
  }
  // By size, so that the cases of a round take similar times.
  std::ranges::stable_sort(
      left_, {}, [&](std::int64_t position) { return job.store.case_bytes(cases_[position]); });
}

PreparedCase Validation::view_of(std::size_t index, bool heeds_signals) const {
  return {job_.store.rows[index].geometry.extent,
          [this, index](const Box& box, Half* image) {
            job_.source.read({index, box}, image, nullptr);
          },
          [this, heeds_signals] {
            job_.cluster.progress();
            return !heeds_signals || stop_signal() == 0;
          }};
}

ValueMask Validation::reference_of(std::size_t index) const {
  std::array<std::uint16_t, 256> values{};
  std::ranges::transform(model_.plan.labels, values.begin(), &LabelPlan::value);
  values[ignored_label] = model_.plan.ignored.value_or(0);
  const Volume<Label> indices = job_.source.original_mask(index);
  ValueMask mask(indices.extent);
  std::ranges::transform(indices.values, mask.values.begin(),
                         [&](Label label) { return values[label]; });
  return mask;
}

// Empty if a signal came. A time limit waits for the case, so that every invocation gets somewhere.
ValidationState Validation::score(std::int64_t position) try {
  const std::size_t index = cases_[position];
  const PreparedCase scan = view_of(index, true);
  if (!job_.store.has_masks())
    return {.done = {position}, .probabilities = predictor_.classify(scan)};
  const CaseGeometry& geometry = job_.store.rows[index].geometry;
  std::optional<Segmented> predicted = predictor_.segment(geometry, scan);
  if (!predicted) return {};
  const ValueMask reference = reference_of(index);
  const DataPlan& plan = model_.plan;
  Measuring how{plan.scored(), plan.ignored,
                is_final_ ? std::optional(job_.options.surface_tolerance) : std::nullopt,
                [&] { job_.cluster.progress(); }};
  ValidationState scored{
      {position}, measure(position, predicted->mask, reference, geometry.original_spacing, how)};
  if (drawn_.size() < most_kept_pictures)
    draw_picture(drawn_[position], geometry, scan, plan, predicted->mask, reference);
  if (is_final_ && plan.regions.empty() &&
      keep_largest_components(predicted->mask, values_of(how.regions)))
    scored.cleaned = measure(position, predicted->mask, reference, geometry.original_spacing, how);
  return scored;
} catch (const Error& error) {
  fail("validating ", job_.store.names[cases_[position]], ": ", error.what());
}

bool Validation::score_some() {
  if (left_.empty()) return false;
  Cluster& cluster = job_.cluster;
  const std::int64_t mine = std::ssize(left_) - 1 - cluster.rank();
  const ValidationState scored =
      cluster.together([&] { return mine >= 0 ? score(left_[mine]) : ValidationState(); });
  left_.resize(std::max<std::int64_t>(std::ssize(left_) - cluster.size(), 0));
  append(state_.done, cluster.gather(scored.done));
  append(state_.overlaps, cluster.gather(scored.overlaps));
  append(state_.cleaned, cluster.gather(scored.cleaned));
  append(state_.probabilities, cluster.gather(scored.probabilities));
  return true;
}

Scores Validation::scores_of(const std::vector<Overlap>& overlaps) const {
  std::vector<std::string> names;
  for (const std::size_t index : cases_) names.push_back(job_.store.names[index]);
  const Caveats caveats = caveats_for(model_.lineage, job_.store, cases_);
  if (job_.store.has_masks()) {
    MaskScores scores = MaskScores::of(std::move(names), model_.plan.scored(), overlaps,
                                       job_.options.surface_tolerance);
    scores.caveats = caveats;
    return scores;
  }
  ClassScores scores{
      .cases = std::move(names), .probabilities = state_.probabilities, .caveats = caveats};
  for (const LabelPlan& label : model_.plan.labels) scores.classes.push_back(label.name);
  for (const std::size_t index : cases_) scores.truth.push_back(job_.store.classes[index]);
  const std::size_t count = scores.classes.size();
  for (std::size_t i = 0; i < state_.done.size(); ++i)
    std::copy_n(&state_.probabilities[i * count], count,
                &scores.probabilities[state_.done[i] * count]);
  return scores;
}

double Validation::raw_score(const std::vector<std::size_t>& positions) const {
  Scores scores = scores_of(state_.overlaps);
  // The other cases are left out as those that were trained on are.
  std::vector<std::uint8_t> left_out(cases_.size(), 1);
  for (const std::size_t position : positions)
    left_out[position] = caveats_of(scores).trained_on[position];
  std::visit([&](auto& known) { known.caveats.trained_on = left_out; }, scores);
  return headline(scores);
}

std::vector<Overlap> Validation::overlaps_keeping_largest(const std::vector<int>& values) const {
  std::set<std::int64_t> changed;
  for (const Overlap& overlap : state_.cleaned) changed.insert(overlap.case_index);
  const auto is_replaced = [&](const Overlap& overlap) {
    return changed.contains(overlap.case_index) && std::ranges::count(values, overlap.label) > 0;
  };
  std::vector<Overlap> overlaps = state_.overlaps;
  std::erase_if(overlaps, is_replaced);
  std::ranges::copy_if(state_.cleaned, std::back_inserter(overlaps), is_replaced);
  return overlaps;
}

std::vector<int> Validation::labels_that_gain() const {
  if (state_.cleaned.empty() || job_.options.keeps_all_components) return {};
  // A smaller gain is as likely to be chance, and a second lesion that is dropped costs a patient
  // more.
  constexpr double least_gain = 0.001;
  const std::vector<int> values = values_of(model_.plan.scored());
  const auto raw = std::get<MaskScores>(scores_of(state_.overlaps));
  const auto cleaned = std::get<MaskScores>(scores_of(overlaps_keeping_largest(values)));
  std::vector<int> gaining;
  for (std::size_t column = 0; column < values.size(); ++column) {
    if (cleaned.label_dice(column) >= raw.label_dice(column) + least_gain)
      gaining.push_back(values[column]);
  }
  return gaining;
}

std::vector<Picture> Validation::pictures_of(const MaskScores& scores,
                                             const std::vector<int>& keep_largest) {
  std::vector<std::int64_t> order(cases_.size());
  std::iota(order.begin(), order.end(), 0);
  const auto dice_of = [&](std::int64_t position) { return scores.case_dice(position); };
  if (!std::isnan(headline_of(scores)))
    std::erase_if(order, [&](std::int64_t position) {
      return std::isnan(dice_of(position)) || !scores.caveats.counts(position);
    });
  std::ranges::stable_sort(order, std::greater{}, dice_of);
  // A picture from before the small components were dropped would not match its score.
  for (const Overlap& overlap : state_.cleaned) {
    if (!keep_largest.empty()) drawn_.erase(overlap.case_index);
  }

  Cluster& cluster = job_.cluster;
  std::vector<Picture> pictures;
  const std::array wanted{order.front(), order[order.size() / 2], order.back()};
  std::vector<Picture> mine;
  std::vector<std::int64_t> turns;
  for (std::int64_t turn = 0; turn < std::ssize(wanted); ++turn) {
    const std::vector<int> holders =
        cluster.gather_one(static_cast<int>(drawn_.contains(wanted[turn])));
    const auto holder = std::ranges::find(holders, 1);
    if (cluster.rank() ==
        (holder != holders.end() ? holder - holders.begin() : turn % cluster.size()))
      turns.push_back(turn);
  }
  cluster.together([&] {
    for (const std::int64_t turn : turns) {
      const std::int64_t position = wanted[turn];
      if (!drawn_.contains(position)) {
        const std::size_t index = cases_[position];
        const CaseGeometry& geometry = job_.store.rows[index].geometry;
        const PreparedCase scan = view_of(index, false);
        ValueMask mask = predictor_.segment(geometry, scan).value_or(Segmented()).mask;
        keep_largest_components(mask, keep_largest);
        draw_picture(drawn_[position], geometry, scan, model_.plan, mask, reference_of(index));
      }
      mine.emplace_back(drawn_[position]).case_index = position;
    }
  });
  const std::vector<Picture> all = cluster.gather(mine);
  for (const std::int64_t position : wanted)
    pictures.push_back(*std::ranges::find(all, position, &Picture::case_index));
  return pictures;
}

Findings Validation::findings() {
  const std::vector<int> keep_largest = labels_that_gain();
  Findings findings{scores_of(overlaps_keeping_largest(keep_largest)),
                    {},
                    keep_largest,
                    headline(scores_of(state_.overlaps))};
  if (const auto* masks = std::get_if<MaskScores>(&findings.scores))
    findings.pictures = pictures_of(*masks, keep_largest);
  return findings;
}

std::vector<std::size_t> curve_sample(const Job& job) {
  // A classifier needs one pass for a case, and more cases for a steady score.
  const std::size_t all = job.run.validation_cases().size();
  std::vector<std::size_t> positions(std::min<std::size_t>(all, job.store.has_masks() ? 64 : 2048));
  for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = i * all / positions.size();
  return positions;
}

}  // namespace voxtrain
