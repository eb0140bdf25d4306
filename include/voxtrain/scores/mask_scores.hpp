#pragma once

#include "voxtrain/scores/measure.hpp"
#include "voxtrain/scores/table.hpp"

namespace voxtrain {

/// `overlaps` refer to `cases` by position.
Scores mask_scores(std::vector<std::string> cases, const std::vector<RegionPlan>& regions,
                   const std::vector<Overlap>& overlaps, double tolerance, bool in_pixels = false);

/// Takes away all that the table has of a label that was not drawn in a case. It comes before
/// `add_lesions`.
void leave_out(Scores& scores, std::size_t row, std::size_t label);
/// `regions` are those of the table. No label's are shown yet.
void add_lesions(Scores& scores, const std::vector<RegionPlan>& regions,
                 std::vector<Lesion> lesions);

/// The one with the least Dice in a case; the first if none has any.
std::size_t worst_label(const Scores& scores, std::size_t row);

constexpr std::size_t worst_cases_drawn = 20;
/// The best row, the median and the worst; and then the others of the `worst`, from the worst up.
std::vector<std::int64_t> rows_to_draw(const Scores& scores, std::size_t worst);

/// The rows that count and have a Dice; or all, if none does.
std::vector<std::int64_t> best_first(const Scores& scores);

/// A sentence that names the labels that some case has and no prediction does, if there are any.
std::optional<std::string> never_predicted(const Scores& scores);

}  // namespace voxtrain
