#include "voxtrain/scores/mask_scores.hpp"

#include <map>
#include <numeric>

#include <ranges>
#include "voxtrain/base/text.hpp"

namespace voxtrain {

Scores mask_scores(std::vector<std::string> cases, const std::vector<RegionPlan>& regions,
                   const std::vector<Overlap>& overlaps, double tolerance, bool in_pixels) {
  Scores scores{.task = tasks::Segmentation(),
                .cases = std::move(cases),
                .tolerance = tolerance,
                .in_pixels = in_pixels};
  std::map<std::int64_t, std::size_t> column_of;
  for (const RegionPlan& region : regions) {
    column_of[id_of(regions, scores.labels.size())] = scores.labels.size();
    scores.labels.push_back({join(region.values, ","), region.name, region.painted});
  }
  scores.cells.assign(scores.form().measures.size(),
                      std::vector(scores.cases.size() * regions.size(), no_score));
  for (const Overlap& overlap : overlaps) {
    const auto both = static_cast<double>(overlap.both);
    const auto predicted = static_cast<double>(overlap.predicted);
    const auto reference = static_cast<double>(overlap.reference);
    const double size = in_pixels ? 1 : overlap.voxel_millilitres;
    const auto set = [&](Scores::OfMasks which, double value) {
      scores.cells[which].at(overlap.case_index * regions.size() + column_of.at(overlap.label)) =
          value;
    };
    set(Scores::dice, 2 * both / (predicted + reference));
    set(Scores::iou, both / (predicted + reference - both));
    set(Scores::hd95, overlap.hd95);
    set(Scores::surface_dice, overlap.surface_dice);
    set(Scores::predicted_volume, predicted * size);
    set(Scores::reference_volume, reference * size);
  }
  return scores;
}

void leave_out(Scores& scores, std::size_t row, std::size_t label) {
  const std::size_t cell = row * scores.labels.size() + label;
  scores.undrawn.resize(scores.cases.size() * scores.labels.size());
  scores.undrawn[cell] = 1;
  for (std::vector<double>& cells : scores.cells) cells[cell] = no_score;
}

void add_lesions(Scores& scores, const std::vector<RegionPlan>& regions,
                 std::vector<Lesion> lesions) {
  std::map<std::int64_t, std::int64_t> column_of;
  for (std::int64_t column = 0; column < std::ssize(regions); ++column)
    column_of[id_of(regions, column)] = column;
  for (Lesion& lesion : lesions) {
    lesion.label = column_of.at(lesion.label);
    if (scores.in_pixels) lesion.voxel_volume = 1;
  }
  std::erase_if(lesions, [&](const Lesion& lesion) {
    return !scores.is_drawn(lesion.case_index, lesion.label);
  });
  std::ranges::stable_sort(lesions, {}, &Lesion::case_index);
  scores.lesions = std::move(lesions);
}

std::size_t worst_label(const Scores& scores, std::size_t row) {
  const std::span<const double> all = scores.of_case(Scores::dice, row);
  return std::ranges::min_element(all, {}, [](double dice) { return std::fmin(dice, HUGE_VAL); }) -
         all.begin();
}

std::vector<std::int64_t> rows_to_draw(const Scores& scores, std::size_t worst) {
  const std::vector<std::int64_t> order = best_first(scores);
  std::vector rows{order.front(), order[order.size() / 2], order.back()};
  for (const std::int64_t row : order | std::views::reverse | std::views::take(worst)) {
    if (std::ranges::count(rows, row) == 0) rows.push_back(row);
  }
  return rows;
}

std::vector<std::int64_t> best_first(const Scores& scores) {
  const auto dice_of = [&](std::int64_t row) { return scores.case_mean(Scores::dice, row); };
  std::vector<std::int64_t> all(scores.cases.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::int64_t> order = all;
  std::erase_if(order, [&](std::int64_t row) {
    return std::isnan(dice_of(row)) || !scores.caveats.counts(row);
  });
  std::ranges::stable_sort(order, std::greater{}, dice_of);
  return order.empty() ? all : order;
}

std::optional<std::string> never_predicted(const Scores& scores) {
  std::vector<std::string> names;
  for (std::size_t label = 0; label < scores.labels.size(); ++label) {
    const auto is_missed = [&](std::size_t row) {
      return scores.at(Scores::predicted_volume, row, label) == 0;
    };
    if (const RowList rows = scores.known_rows(label);
        !rows.empty() && std::ranges::all_of(rows, is_missed))
      names.push_back(concat(scores.labels[label].key, " (", scores.labels[label].name, ')'));
  }
  if (names.empty()) return std::nullopt;
  return concat("the model never predicts ", names.size() == 1 ? "label " : "labels ",
                join(names, ", "),
                " in the held-out cases; train for longer, and check that the training cases have ",
                names.size() == 1 ? "it" : "them");
}

}  // namespace voxtrain
