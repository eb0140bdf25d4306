#include "voxtrain/scores/table.hpp"

#include <map>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

/// Empty if `table` is.
template <class Value>
std::vector<Value> rows_from(const std::vector<Value>& table, const RowList& rows,
                             std::size_t columns = 1) {
  std::vector<Value> some;
  for (std::size_t i = 0; i < rows.size() * columns && !table.empty(); ++i)
    some.push_back(table.at(rows[i / columns] * columns + i % columns));
  return some;
}

std::vector<Lesion> lesions_of(const std::vector<Lesion>& all, const RowList& rows) {
  std::vector<Lesion> some;
  for (std::int64_t place = 0; const std::size_t row : rows) {
    for (const Lesion& lesion :
         std::ranges::equal_range(all, static_cast<std::int64_t>(row), {}, &Lesion::case_index))
      some.emplace_back(lesion).case_index = place;
    ++place;
  }
  return some;
}

/// Before the cases of `more` are added.
void pool_lesions(Scores& all, const Scores& more) {
  if (!all.lesions || !more.lesions) {
    all.lesions.reset();
    all.lesion_labels.clear();
    return;
  }
  for (const Lesion& lesion : *more.lesions)
    all.lesions->emplace_back(lesion).case_index += std::ssize(all.cases);
  all.lesion_labels.insert(more.lesion_labels.begin(), more.lesion_labels.end());
}

/// The mean over those of the rows that it knows; but a patient has a finding if any case does.
double merged_cell(const Scores& scores, std::size_t measure, const RowList& rows,
                   std::size_t label) {
  Mean mean;
  double most = measure == Scores::truth ? no_score : 0;
  for (const std::size_t row : rows) {
    if (!scores.knows(row, label)) continue;
    mean.add(scores.at(measure, row, label));
    most = std::fmax(most, scores.at(measure, row, label));
  }
  if (scores.are(ScoreForm::Shape::findings)) return most;
  return scores.are_of_masks() ? mean.value()
                               : static_cast<float>(mean.value());  // as it is stored
}

}  // namespace

double Scores::case_mean(std::size_t measure, std::size_t row) const {
  Mean mean;
  for (const double cell : of_case(measure, row)) mean.add(cell);
  return mean.value();
}

std::size_t Scores::class_by(std::size_t measure, std::size_t row) const {
  const std::span<const double> all = of_case(measure, row);
  return std::ranges::max_element(all) - all.begin();
}

bool Scores::knows(std::size_t row, std::size_t label) const {
  return !std::isnan(are_of_masks() ? at(dice, row, label) : at(truth, row, label));
}

RowList Scores::known_rows(std::size_t label) const {
  RowList rows = counted_rows();
  std::erase_if(rows, [&](std::size_t row) { return !knows(row, label); });
  return rows;
}

CaseIdentity identity_of(const Scores& scores, std::size_t row) {
  const auto in = [row](const std::vector<std::uint64_t>& hashes) {
    return row < hashes.size() ? hashes[row] : 0;
  };
  return {scores.cases[row], in(scores.caveats.voxels), in(scores.caveats.references)};
}

Scores subset(const Scores& scores, const RowList& rows) {
  Scores some = scores;
  const auto narrow = [&](auto&... by_case) { ((by_case = rows_from(by_case, rows)), ...); };
  Caveats& caveats = some.caveats;
  // Where only some pooled runs had these, they end early.
  caveats.trained_on.resize(scores.cases.size());
  if (!caveats.voxels.empty()) caveats.voxels.resize(scores.cases.size());
  caveats.references.resize(caveats.voxels.size());
  narrow(some.cases, some.confidence, caveats.trained_on, caveats.groups, caveats.voxels,
         caveats.references);
  for (std::vector<double>& cells : some.cells) cells = rows_from(cells, rows, some.labels.size());
  some.undrawn = rows_from(some.undrawn, rows, some.labels.size());
  for (auto& [name, cells] : caveats.columns) narrow(cells);
  if (scores.lesions) some.lesions = lesions_of(*scores.lesions, rows);
  return some;
}

std::optional<Scores> by_group(const Scores& scores) {
  const std::vector<RowList> groups = scores.counted_groups();
  if (std::ssize(groups) == counted_cases(scores)) return std::nullopt;
  Scores merged = subset(scores, {});
  merged.caveats = {};
  merged.lesion_labels.clear();
  for (std::int32_t number = 0; const RowList& group : groups) {
    // A group whose cases are of several classes counts once for each.
    std::map<std::size_t, RowList> parts;
    for (const std::size_t row : group)
      parts[scores.are(ScoreForm::Shape::classes) ? scores.class_by(Scores::truth, row) : 0]
          .push_back(row);
    for (const auto& [its_class, rows] : parts) {
      merged.cases.emplace_back();
      merged.caveats.groups.push_back(number);
      for (std::size_t label = 0; !scores.undrawn.empty() && label < scores.labels.size(); ++label)
        merged.undrawn.push_back(
            std::ranges::none_of(rows, [&](std::size_t row) { return scores.is_drawn(row, label); })
                ? 1
                : 0);
      for (std::size_t measure = 0; measure < scores.cells.size(); ++measure) {
        for (std::size_t label = 0; label < scores.labels.size(); ++label)
          merged.cells[measure].push_back(merged_cell(scores, measure, rows, label));
      }
    }
    ++number;
  }
  return merged;
}

void pool(Scores& all, const Scores& more) {
  require(all.task == more.task && all.labels == more.labels && all.in_pixels == more.in_pixels &&
              !std::islessgreater(all.tolerance, more.tolerance),
          "it has other labels, units or surface tolerance than the runs before it; give runs on "
          "one dataset");
  for (std::size_t measure = 0; measure < all.cells.size(); ++measure)
    append(all.cells[measure], more.cells[measure]);
  if (all.thresholds != more.thresholds) std::ranges::fill(all.thresholds, std::nanf(""));
  if (all.are_of_masks()) {
    all.confidence.resize(all.cases.size(), std::nanf(""));
    append(all.confidence, more.confidence);
    all.confidence.resize(all.cases.size() + more.cases.size(), std::nanf(""));
  }
  if (!all.undrawn.empty() || !more.undrawn.empty()) {
    all.undrawn.resize(all.cases.size() * all.labels.size());
    append(all.undrawn, more.undrawn);
    all.undrawn.resize((all.cases.size() + more.cases.size()) * all.labels.size());
  }
  pool_lesions(all, more);
  all.caveats.add(all.cases.size(), more.caveats, more.cases.size());
  append(all.cases, more.cases);
}

}  // namespace voxtrain
