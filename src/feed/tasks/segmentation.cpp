#include <algorithm>

#include "../feed_task.hpp"

namespace voxtrain {
namespace {

/// A class first, so that a small structure is seen as often as a large one.
Extent draw_foreground(std::span<const ForegroundRow> rows, Random& random) {
  std::vector<std::span<const ForegroundRow>> classes;
  while (!rows.empty()) {
    classes.emplace_back(
        std::ranges::equal_range(rows, rows.front().label, {}, &ForegroundRow::label));
    rows = rows.subspan(classes.back().size());
  }
  const auto chosen = classes[random.below(std::ssize(classes))];
  return chosen[random.below(std::ssize(chosen))].position;
}

class PatchesOfMasks final : public FeedTask {
  int pool_of(const StoreIndex& /*store*/, std::size_t /*row*/) const override { return 0; }

  std::optional<Extent> draw_target(const StoreIndex& store, const CaseSource& source,
                                    std::size_t row, bool is_centred,
                                    Random& random) const override {
    // Where only some voxels are labelled, a patch without any would teach nothing.
    if (!is_centred && !store.plan.ignored) return std::nullopt;
    const std::vector<ForegroundRow> rows = source.foreground(row);
    return rows.empty() ? std::nullopt : std::optional(draw_foreground(rows, random));
  }

  double zoom(const Extent& /*scan*/, const Extent& /*patch*/) const override { return 1; }
  int longest_crop(int scan, int patch) const override { return std::min(scan, patch); }

  void fetch(const StoreIndex& /*store*/, const CaseSource& source, const Crop& crop, Half* image,
             Label* targets) const override {
    source.read(crop, image, targets);
  }
};

}  // namespace

const FeedTask& FeedTask::of(tasks::Segmentation /*task*/) {
  static const PatchesOfMasks part;
  return part;
}

}  // namespace voxtrain
