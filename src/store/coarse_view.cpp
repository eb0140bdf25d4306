#include "voxtrain/store/case_source.hpp"

#include "voxtrain/base/lru_cache.hpp"
#include "voxtrain/image/coarsening.hpp"
#include "voxtrain/store/chunks.hpp"

namespace voxtrain {
namespace {

class CoarseCases final : public CaseSource {
 public:
  CoarseCases(const StoreIndex& store, const CaseSource& source, const StoreIndex& view,
              std::int64_t cache_bytes)
      : store_(store), source_(source), view_(view), cache_(cache_bytes) {}

  void read(const Crop& crop, Half* image, Label* mask) const override {
    const ChunkGrid grid(view_.rows[crop.case_index].geometry.extent);
    for (const std::int64_t index : grid.chunks_under(crop.box)) {
      const Box box = grid.box(index);
      if (crop.needs && !crop.needs(box)) continue;
      const auto chunk = chunk_at(crop.case_index, index, box);
      const Box shared = intersection(box, crop.box);
      const auto copy = [&](const auto& from, auto* to) {
        if (to != nullptr)
          copy_channels(from, box.extent, {shared.start_in(box), shared.extent}, to,
                        crop.box.extent, shared.start_in(crop.box));
      };
      copy(chunk->image, image);
      copy(chunk->mask, mask);
    }
  }

  [[nodiscard]] std::vector<ForegroundRow> foreground(std::size_t index) const override {
    const Extent& fine = store_.rows[index].geometry.extent;
    const Extent& coarse = view_.rows[index].geometry.extent;
    std::vector<ForegroundRow> rows = source_.foreground(index);
    for (ForegroundRow& row : rows) {
      for (int axis = 0; axis < 3; ++axis)
        row.position[axis] =
            static_cast<int>((row.position[axis] + 0.5) * coarse[axis] / fine[axis]);
    }
    return rows;
  }

  [[nodiscard]] Volume<Label> original_mask(std::size_t index) const override {
    return source_.original_mask(index);
  }
  [[nodiscard]] Traffic traffic() const override { return source_.traffic(); }

 private:
  struct Chunk {
    std::vector<Half> image;
    std::vector<Label> mask;
  };

  [[nodiscard]] std::shared_ptr<const Chunk> chunk_at(std::size_t row, std::int64_t index,
                                                      const Box& box) const {
    const std::uint64_t key = row << 32U | static_cast<std::uint32_t>(index);
    if (auto known = cache_.find(key)) return known;

    const Coarsening coarsening(store_.rows[row].geometry.extent, view_.rows[row].geometry.extent);
    const std::size_t channels = store_.plan.channels.size();
    const bool has_mask = store_.mask_extent(row) != Extent();
    const auto room_for = [&](const Box& part) {
      return Chunk{std::vector<Half>(voxels(part.extent) * channels),
                   std::vector<Label>(has_mask ? voxels(part.extent) : 0)};
    };
    Chunk fine = room_for(coarsening.under(box));
    source_.read({row, coarsening.under(box)}, fine.image.data(),
                 has_mask ? fine.mask.data() : nullptr);
    const auto chunk = std::make_shared<Chunk>(room_for(box));
    coarsening.average(fine.image.data(), channels, box, chunk->image.data());
    if (has_mask) coarsening.vote(fine.mask.data(), box, chunk->mask.data());
    cache_.insert(key, chunk, chunk->image.size() * sizeof(Half) + chunk->mask.size());
    return chunk;
  }

  const StoreIndex& store_;
  const CaseSource& source_;
  const StoreIndex& view_;
  mutable LruCache<std::uint64_t, Chunk> cache_;
};

}  // namespace

StoreIndex index_at(const StoreIndex& store, const Spacing& spacing) {
  StoreIndex view = store;
  view.plan = store.plan.at(spacing);
  for (CaseRow& row : view.rows)
    row.geometry.extent = coarser_extent(row.geometry.extent, store.plan.spacing, spacing);
  return view;
}

std::unique_ptr<CaseSource> coarse_cases(const StoreIndex& store, const CaseSource& source,
                                         const StoreIndex& view, std::int64_t cache_bytes) {
  return std::make_unique<CoarseCases>(store, source, view, cache_bytes);
}

}  // namespace voxtrain
