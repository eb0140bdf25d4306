#include <algorithm>

#include "../feed_task.hpp"

namespace voxtrain {
namespace {

using LabelRows = std::span<const ForegroundRow>;

/// A label that half of the cases have is twice as likely in those as one that all have.
LabelRows draw_by_rarity(const std::vector<LabelRows>& classes, std::span<const double> frequencies,
                         Random& random) {
  constexpr double rarest = 0.02;
  std::vector<double> bounds;
  double total = 0;
  for (const LabelRows& rows : classes) {
    const int label = rows.front().label;
    bounds.push_back(total += label == 0 ? 1 : 1 / std::max(frequencies[label], rarest));
  }
  return classes[std::ranges::lower_bound(bounds, random.uniform() * total) - bounds.begin()];
}

/// A class first, so that a small structure is seen as often as a large one.
Extent draw_foreground(LabelRows rows, std::span<const double> frequencies, Random& random) {
  std::vector<LabelRows> classes;
  while (!rows.empty()) {
    classes.emplace_back(
        std::ranges::equal_range(rows, rows.front().label, {}, &ForegroundRow::label));
    rows = rows.subspan(classes.back().size());
  }
  const LabelRows chosen = frequencies.empty() ? classes[random.below(std::ssize(classes))]
                                               : draw_by_rarity(classes, frequencies, random);
  return chosen[random.below(std::ssize(chosen))].position;
}

class PatchesOfMasks final : public FeedTask {
  std::optional<Extent> draw_target(const StoreIndex& store, const CaseSource& source,
                                    std::size_t row, bool is_centred,
                                    std::span<const double> frequencies,
                                    Random& random) const override {
    // Where only some voxels are labelled, a patch without any would teach nothing.
    if (!is_centred && !store.plan.ignored) return std::nullopt;
    const std::vector<ForegroundRow> rows = source.foreground(row);
    return rows.empty() ? std::nullopt : std::optional(draw_foreground(rows, frequencies, random));
  }

  void fetch(const StoreIndex& /*store*/, const CaseSource& source, const Sample& sample,
             Half* image, std::byte* targets) const override {
    source.read(sample.crop, image, reinterpret_cast<Label*>(targets));
  }
};

}  // namespace

const FeedTask& FeedTask::of(tasks::Segmentation /*task*/) { return the<PatchesOfMasks>(); }

}  // namespace voxtrain
