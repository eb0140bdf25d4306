#include <map>
#include <set>

#include "segmentation.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/infer/snapshot.hpp"
#include "voxtrain/infer/specks.hpp"
#include "voxtrain/scores/mask_scores.hpp"

namespace voxtrain {
namespace {

constexpr std::size_t most_kept_snapshots = 64;

class MaskValidation final : public Validation {
 public:
  MaskValidation(const Scoring& with, ValidationSpec what)
      : Validation(with, std::move(what)), scorer_(with.threads) {
    // An earlier release kept no confidence of the cases that it had scored.
    spec.state.outputs.resize(spec.state.done.size(), std::nanf(""));
  }

  Evaluation conclude() override {
    const Scores scores = scores_of(final_overlaps());
    if (const auto text = never_predicted(scores); text && spec.is_final) warn(*text);
    const Scores raw = scores_of(spec.state.overlaps);
    Evaluation evaluation{scores, headline(raw), raw.cells[Scores::dice], values_of(specks())};
    if (scoring.draws_snapshots) evaluation.snapshots = snapshots_of(scores);
    for (const ChannelPlan& channel : spec.model.plan.channels)
      evaluation.channel_names.push_back(channel.name);
    return evaluation;
  }

 private:
  std::future<ValidationState> score(std::int64_t position, Team& team) override {
    const std::size_t index = spec.cases[position];
    const PreparedCase scan = view_of(index, team, true);
    auto predicted = predictor.segment(scoring.store.rows[index].geometry, scan);
    if (!predicted) return {};
    return scorer_.add([=, this, mask = std::move(*predicted),
                        truth = scoring.source.original_mask(index)]() mutable {
      return score(position, scan, mask.get(), mask_of(std::exchange(truth, {})));
    });
  }

  /// On the scorer's thread.
  ValidationState score(std::int64_t position, const PreparedCase& scan, Segmented predicted,
                        const ValueMask& reference) {
    const CaseGeometry& geometry = scoring.store.rows[spec.cases[position]].geometry;
    const DataPlan& plan = spec.model.plan;
    const Measuring how{plan.scored(), plan.ignored,
                        spec.is_final ? std::optional(scoring.surface_tolerance) : std::nullopt};
    ValidationState scored{
        {position}, measure(position, predicted.mask, reference, geometry.original_spacing, how)};
    if (!drop_specks(predicted, plan, specks(), geometry.original_spacing).empty())
      scored.despeckled_overlaps =
          measure(position, predicted.mask, reference, geometry.original_spacing, how);
    scored.outputs = {static_cast<float>(predicted.confidence())};
    if (scoring.draws_snapshots && drawn_.size() * plan.channels.size() < most_kept_snapshots)
      drawn_[position] = draw_snapshots(position, geometry, scan, plan, predicted.mask, reference);
    return scored;
  }

  Scores raw_scores() const override { return scores_of(spec.state.overlaps); }

  Scores scores_of(const std::vector<Overlap>& overlaps) const {
    Scores scores = mask_scores(names(), spec.model.plan.scored(), overlaps,
                                scoring.surface_tolerance, spec.model.plan.is_in_pixels());
    scores.caveats = caveats();
    scores.confidence = outputs();
    return scores;
  }

  ValueMask mask_of(const Volume<Label>& indices) const {
    std::array<std::uint16_t, 256> values{};
    std::ranges::transform(spec.model.plan.labels, values.begin(), &LabelPlan::value);
    values[ignored_label] = spec.model.plan.ignored.value_or(0);
    auto mask = ValueMask::unfilled(indices.extent);
    transform_voxels(indices.values, mask.values.data(),
                     [&](Label label) { return values[label]; });
    return mask;
  }

  /// The curve counts them all.
  std::vector<SpeckRule> specks() const {
    return spec.is_final ? spec.model.plan.specks : std::vector<SpeckRule>();
  }

  std::vector<Overlap> final_overlaps() const {
    const std::vector<int> values = values_of(specks());
    std::set<std::int64_t> changed;
    for (const Overlap& overlap : spec.state.despeckled_overlaps)
      changed.insert(overlap.case_index);
    const auto is_replaced = [&](const Overlap& overlap) {
      return changed.contains(overlap.case_index) && std::ranges::count(values, overlap.label) > 0;
    };
    std::vector<Overlap> overlaps = spec.state.overlaps;
    std::erase_if(overlaps, is_replaced);
    std::ranges::copy_if(spec.state.despeckled_overlaps, std::back_inserter(overlaps), is_replaced);
    return overlaps;
  }

  std::vector<Snapshot> snapshots_of(const Scores& scores) {
    const std::vector<std::int64_t> order = best_first(scores);
    const std::vector wanted{order.front(), order[order.size() / 2], order.back()};
    std::vector<std::int64_t> missing;
    const std::vector<Snapshot> kept = gather_drawn(wanted);
    for (const std::int64_t position : std::set(wanted.begin(), wanted.end())) {
      if (std::ranges::count(kept, position, &Snapshot::case_index) == 0)
        missing.push_back(position);
    }
    for (std::span left(missing); !left.empty();) {
      const std::size_t count = std::min<std::size_t>(left.size(), scoring.cluster.replicas());
      in_teams(left.first(count),
               [&](std::int64_t position, Team& team) { draw_again(position, team); });
      left = left.subspan(count);
    }
    const std::vector<Snapshot> all = gather_drawn(wanted);
    std::vector<Snapshot> snapshots;
    for (const std::int64_t position : wanted)
      std::ranges::copy_if(all, std::back_inserter(snapshots), [&](const Snapshot& snapshot) {
        return snapshot.case_index == position;
      });
    return snapshots;
  }

  /// Collective. Those of the `positions` that some rank has drawn.
  std::vector<Snapshot> gather_drawn(const std::vector<std::int64_t>& positions) {
    std::vector<Snapshot> mine;
    for (const std::int64_t position : std::set(positions.begin(), positions.end())) {
      if (drawn_.contains(position)) append(mine, drawn_[position]);
    }
    return scoring.cluster.gather(mine);
  }

  void draw_again(std::int64_t position, Team& team) {
    const std::size_t index = spec.cases[position];
    const CaseGeometry& geometry = scoring.store.rows[index].geometry;
    const PreparedCase scan = view_of(index, team, false);
    auto predicted = predictor.segment(geometry, scan);
    if (!predicted) return;
    Segmented result = predicted->get();
    drop_specks(result, spec.model.plan, specks(), geometry.original_spacing);
    drawn_[position] = draw_snapshots(position, geometry, scan, spec.model.plan, result.mask,
                                      mask_of(scoring.source.original_mask(index)));
  }

  /// Snapshots of the first cases that this rank scored, which need no second prediction.
  std::map<std::int64_t, std::vector<Snapshot>> drawn_;
  Worker scorer_;
};

}  // namespace

std::unique_ptr<Validation> validate_masks(const Scoring& scoring, ValidationSpec spec) {
  return std::make_unique<MaskValidation>(scoring, std::move(spec));
}

}  // namespace voxtrain
