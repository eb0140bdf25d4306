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
    const Scores scores = final_scores();
    if (const auto text = never_predicted(scores); text && spec.is_final) warn(*text);
    const Scores raw = scores_of(spec.state.overlaps);
    Evaluation evaluation{scores, headline(raw), raw.cells[Scores::dice], cleaned_labels()};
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
    // The curve counts all pieces.
    const bool has_changed =
        spec.is_final &&
        !drop_specks(predicted, plan, specks_in_force(plan), geometry.original_spacing).empty();
    std::vector<Overlap> overlaps = scored.overlaps;
    if (has_changed) {
      scored.despeckled_overlaps = overlaps =
          measure(position, predicted.mask, reference, geometry.original_spacing, how);
      // Of the background, so that a case of which nothing is left is known to have changed.
      scored.despeckled_overlaps.push_back({.case_index = position});
    }
    if (spec.is_final)
      scored.lesions =
          find_lesions(position, predicted.mask, reference, geometry.original_spacing, how);
    scored.outputs = {static_cast<float>(predicted.confidence())};
    if (const CaseDice dice = dice_of(position, overlaps);
        scoring.draws_snapshots && make_room_for(dice.mean))
      drawn_[position] = {dice.mean, draw_snapshots(position, geometry, scan, plan, predicted.mask,
                                                    reference, dice.worst)};
    return scored;
  }

  [[nodiscard]] bool is_drawn(std::size_t position, std::size_t label) const {
    return scoring.store.is_drawn_in_reference(spec.cases[position],
                                               spec.model.plan.first_scored() + label);
  }

  struct CaseDice {
    double mean;        ///< infinite if it has none
    std::size_t worst;  ///< of the scored labels
  };

  [[nodiscard]] CaseDice dice_of(std::int64_t position, std::vector<Overlap> overlaps) const {
    for (Overlap& overlap : overlaps) overlap.case_index = 0;
    Scores own = mask_scores({""}, spec.model.plan.scored(), overlaps, no_score);
    for (std::size_t label = 0; label < own.labels.size(); ++label) {
      if (!is_drawn(position, label)) leave_out(own, 0, label);
    }
    return {std::fmin(own.case_mean(Scores::dice, 0), HUGE_VAL), worst_label(own, 0)};
  }

  /// The worst cases stay, since those are the many that are shown.
  bool make_room_for(double dice) {
    const std::size_t most =
        std::max(most_kept_snapshots / spec.model.plan.channels.size(), worst_shown());
    if (drawn_.size() < most) return true;
    const auto best =
        std::ranges::max_element(drawn_, {}, [](const auto& entry) { return entry.second.dice; });
    if (best->second.dice <= dice) return false;
    drawn_.erase(best);
    return true;
  }

  [[nodiscard]] std::size_t worst_shown() const { return spec.is_final ? worst_cases_drawn : 1; }

  Scores raw_scores() const override { return scores_of(spec.state.overlaps); }

  Scores scores_of(const std::vector<Overlap>& overlaps) const {
    Scores scores = mask_scores(names(), spec.model.plan.scored(), overlaps,
                                scoring.surface_tolerance, spec.model.plan.is_in_pixels());
    scores.caveats = caveats();
    scores.confidence = outputs();
    for (std::size_t row = 0; row < spec.cases.size(); ++row) {
      for (std::size_t label = 0; label < scores.labels.size(); ++label) {
        if (!is_drawn(row, label)) leave_out(scores, row, label);
      }
    }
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

  /// Those that may have lost some pieces.
  std::vector<int> cleaned_labels() const {
    if (!spec.is_final) return {};
    const DataPlan& plan = spec.model.plan;
    std::vector<int> values = values_of(specks_in_force(plan));
    for (const RegionPlan& region : plan.scored()) {
      if (plan.post.drops_pieces_of(region.name)) values.push_back(region.painted);
    }
    std::ranges::sort(values);
    return values;
  }

  Scores final_scores() const {
    const ValidationState& state = spec.state;
    std::set<std::int64_t> changed;
    for (const Overlap& overlap : state.despeckled_overlaps) changed.insert(overlap.case_index);
    std::vector<Overlap> overlaps = state.overlaps;
    std::erase_if(overlaps,
                  [&](const Overlap& overlap) { return changed.contains(overlap.case_index); });
    std::ranges::copy_if(state.despeckled_overlaps, std::back_inserter(overlaps),
                         [](const Overlap& overlap) { return overlap.label != 0; });
    Scores scores = scores_of(overlaps);

    // An earlier release found no lesions in the cases that it scored.
    std::set<std::int64_t> searched;
    for (const Lesion& lesion : state.lesions) searched.insert(lesion.case_index);
    if (!spec.is_final || !std::ranges::all_of(overlaps, [&](const Overlap& overlap) {
          return searched.contains(overlap.case_index);
        }))
      return scores;
    add_lesions(scores, spec.model.plan.scored(), state.lesions);
    scores.lesion_labels = spec.lesion_labels;
    return scores;
  }

  std::vector<Snapshot> snapshots_of(const Scores& scores) {
    const std::vector<std::int64_t> wanted = rows_to_draw(scores, worst_shown());
    std::vector<std::int64_t> missing;
    const std::vector<Snapshot> kept = gather_drawn(wanted);
    for (const std::int64_t position : std::set(wanted.begin(), wanted.end())) {
      if (std::ranges::count(kept, position, &Snapshot::case_index) == 0)
        missing.push_back(position);
    }
    for (std::span left(missing); !left.empty();) {
      const std::size_t count = std::min<std::size_t>(left.size(), scoring.cluster.replicas());
      in_teams(left.first(count), [&](std::int64_t position, Team& team) {
        draw_again(position, worst_label(scores, position), team);
      });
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
      if (drawn_.contains(position)) append(mine, drawn_[position].snapshots);
    }
    return scoring.cluster.gather(mine);
  }

  void draw_again(std::int64_t position, std::size_t label, Team& team) {
    const std::size_t index = spec.cases[position];
    const CaseGeometry& geometry = scoring.store.rows[index].geometry;
    const PreparedCase scan = view_of(index, team, false);
    auto predicted = predictor.segment(geometry, scan);
    if (!predicted) return;
    Segmented result = predicted->get();
    if (spec.is_final)
      drop_specks(result, spec.model.plan, specks_in_force(spec.model.plan),
                  geometry.original_spacing);
    drawn_[position].snapshots =
        draw_snapshots(position, geometry, scan, spec.model.plan, result.mask,
                       mask_of(scoring.source.original_mask(index)), label);
  }

  struct Drawn {
    double dice = 0;
    std::vector<Snapshot> snapshots;
  };

  /// Some of the cases that this rank scored, which need no second prediction.
  std::map<std::int64_t, Drawn> drawn_;
  Worker scorer_;
};

}  // namespace

std::unique_ptr<Validation> validate_masks(const Scoring& scoring, ValidationSpec spec) {
  return std::make_unique<MaskValidation>(scoring, std::move(spec));
}

}  // namespace voxtrain
