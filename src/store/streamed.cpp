// From a row of the index to any box of its case, by byte ranges alone.
#include <atomic>

#include "disk_cache.hpp"
#include "voxtrain/base/lru_cache.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/store/chunks.hpp"

namespace voxtrain {
namespace {

/// Bytes of a shard that are wanted. `take` returns false if they are not sound.
struct Piece {
  std::uint64_t offset = 0;
  std::size_t bytes = 0;
  const char* part = "";
  std::function<bool(std::span<const std::byte>)> take;
};

struct Tables {
  std::span<const ChunkRow> chunks;
  std::span<const ForegroundRow> foreground;
  std::shared_ptr<const Bytes> owner;
};

/// A request is no longer than the first, and a thread holds no more encoded bytes than the second.
constexpr std::size_t longest_request = std::size_t{4} << 20U;
constexpr std::size_t most_in_hand = std::size_t{32} << 20U;

/// The least gap that leaves a few requests for sorted pieces, or else the greatest that no more
/// than triples the bytes to read.
std::size_t gap_to_bridge(std::span<const Piece> pieces) {
  constexpr std::size_t few_requests = 6;
  std::vector<std::size_t> gaps;
  std::size_t spare = 0;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    spare += 2 * pieces[i].bytes;
    if (i > 0)
      gaps.push_back(pieces[i].offset -
                     std::min(pieces[i].offset, pieces[i - 1].offset + pieces[i - 1].bytes));
  }
  std::ranges::sort(gaps);
  std::size_t bridged = 0;
  for (std::size_t i = 0; i + few_requests <= gaps.size() && gaps[i] <= spare; ++i) {
    bridged = gaps[i];
    spare -= bridged;
  }
  return bridged;
}

class StreamedCases final : public CaseSource {
 public:
  StreamedCases(const StoreIndex& index, const CacheOptions& caches)
      : index_(index), memory_(caches.memory_bytes.value_or(0)) {
    if (!caches.folder.empty()) disk_.emplace(caches.folder, caches.folder_bytes, index);
  }

  void read(const Crop& crop, Half* image, Label* mask) const override {
    const Tables tables = tables_of(crop.case_index);
    const ChunkGrid grid(index_.rows[crop.case_index].geometry.extent);
    std::vector<Piece> missing;
    if (image != nullptr) fill("image", tables, 0, grid, crop, image, missing);
    if (mask != nullptr) fill("mask", tables, grid.count(), grid, crop, mask, missing);
    fetch(crop.case_index, std::move(missing));
  }

  [[nodiscard]] std::vector<ForegroundRow> foreground(std::size_t index) const override {
    const Tables tables = tables_of(index);
    return {tables.foreground.begin(), tables.foreground.end()};
  }

  [[nodiscard]] Volume<Label> original_mask(std::size_t index) const override {
    const CaseGeometry& geometry = index_.rows[index].geometry;
    Volume<Label> mask(geometry.original_extent);
    std::vector<Piece> missing;
    fill("original mask", tables_of(index), 2 * ChunkGrid(geometry.extent).count(),
         ChunkGrid(mask.extent), {index, {.extent = mask.extent}}, mask.values.data(), missing);
    fetch(index, std::move(missing));
    return mask;
  }

  [[nodiscard]] Traffic traffic() const override { return {requests_, bytes_}; }

 private:
  static std::uint64_t key_of(std::size_t index, std::int64_t chunk) {
    return index << 32U | static_cast<std::uint32_t>(chunk);
  }

  void remember(std::uint64_t key, const std::shared_ptr<const Bytes>& bytes) const {
    constexpr std::size_t bookkeeping = 192;
    memory_.insert(key, bytes, bytes->size() + bookkeeping);
  }

  /// Copies the chunks that are in memory now, and lists the others.
  template <class Voxel>
  void fill(const char* part, const Tables& tables, std::int64_t first_row, const ChunkGrid& grid,
            const Crop& crop, Voxel* into, std::vector<Piece>& missing) const {
    const std::size_t channels = std::is_same_v<Voxel, Half> ? index_.plan.channels.size() : 1;
    for (const std::int64_t chunk : grid.chunks_under(crop.box)) {
      if (crop.needs && !crop.needs(grid.box(chunk))) continue;
      const std::uint64_t key = key_of(crop.case_index, first_row + chunk);
      if (const auto known = memory_.find(key)) {
        copy_from_chunk(grid, chunk, *known, crop.box, into);
        continue;
      }
      const ChunkRow row = tables.chunks[first_row + chunk];
      missing.push_back({row.offset, row.bytes, part,
                         [=, this, box = crop.box](std::span<const std::byte> encoded) {
                           thread_local Inflater inflater;
                           if (checksum(encoded) != row.checksum) return false;
                           const auto shuffled = std::make_shared<Bytes>(
                               channels * voxels(grid.chunk()) * sizeof(Voxel));
                           if (!inflater.zlib(encoded, *shuffled)) return false;
                           copy_from_chunk(grid, chunk, *shuffled, box, into);
                           remember(key, shuffled);
                           return true;
                         }});
    }
  }

  [[nodiscard]] Tables tables_of(std::size_t index) const {
    const CaseRow& row = index_.rows[index];
    const std::size_t chunk_bytes = row.chunks_count * sizeof(ChunkRow);
    const auto tables_in = [&](const std::shared_ptr<const Bytes>& bytes) {
      return Tables{{reinterpret_cast<const ChunkRow*>(bytes->data()), row.chunks_count},
                    {reinterpret_cast<const ForegroundRow*>(bytes->data() + chunk_bytes),
                     row.foreground_count},
                    bytes};
    };
    if (const auto known = memory_.find(key_of(index, -1))) return tables_in(known);

    // One checksum covers both tables, so they are read together and checked afterwards.
    const auto bytes =
        std::make_shared<Bytes>(chunk_bytes + row.foreground_count * sizeof(ForegroundRow));
    std::vector<ByteRange> parts{{row.chunks_offset, std::span(*bytes).first(chunk_bytes)}};
    if (row.foreground_count > 0)
      parts.push_back({row.foreground_offset, std::span(*bytes).subspan(chunk_bytes)});
    const auto is_on_disk = [&](const ByteRange& part) {
      return disk_ && disk_->read(row.shard, part.offset, part.into);
    };
    if (!std::ranges::all_of(parts, is_on_disk) || checksum(*bytes) != row.tables_checksum) {
      std::vector<Piece> pieces;
      for (const ByteRange& part : parts) {
        pieces.push_back(
            {part.offset, part.into.size(), "tables", [part](std::span<const std::byte> given) {
               std::ranges::copy(given, part.into.begin());
               return true;
             }});
      }
      fetch_from_store(index, std::move(pieces));
      if (checksum(*bytes) != row.tables_checksum) fail_as_damaged(index, "tables");
    }
    remember(key_of(index, -1), bytes);
    return tables_in(bytes);
  }

  void fetch(std::size_t index, std::vector<Piece> pieces) const {
    Bytes encoded;
    std::erase_if(pieces, [&](const Piece& piece) {
      if (!disk_) return false;
      encoded.resize(piece.bytes);
      return disk_->read(index_.rows[index].shard, piece.offset, encoded) && piece.take(encoded);
    });
    fetch_from_store(index, std::move(pieces));
  }

  void fetch_from_store(std::size_t index, std::vector<Piece> pieces) const {
    std::ranges::sort(pieces, {}, &Piece::offset);
    const std::size_t gap = std::max(index_.storage->cheap_gap(),
                                     index_.storage->limits_requests() ? gap_to_bridge(pieces) : 0);
    for (std::span<const Piece> rest = pieces; !rest.empty();)
      rest = rest.subspan(fetch_some(index, rest, gap));
  }

  /// Fetches the first of `pieces`, neighbours in one request, and returns how many that was.
  std::size_t fetch_some(std::size_t index, std::span<const Piece> pieces, std::size_t gap) const {
    struct Run {
      std::uint64_t offset;
      std::size_t bytes;
      std::size_t place;  ///< in the buffer
    };
    std::vector<Run> runs;
    std::vector<std::size_t> places;
    std::size_t total = 0;
    for (const Piece& piece : pieces) {
      const bool joins = !runs.empty() && runs.back().bytes < longest_request &&
                         piece.offset <= runs.back().offset + runs.back().bytes + gap;
      if (!joins && total >= most_in_hand) break;
      if (!joins) runs.push_back({piece.offset, 0, total});
      Run& run = runs.back();
      places.push_back(run.place + piece.offset - run.offset);
      run.bytes = std::max(run.bytes, piece.offset + piece.bytes - run.offset);
      total = run.place + run.bytes;
    }

    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(total);
    std::vector<ByteRange> ranges;
    for (const Run& run : runs) ranges.push_back({run.offset, {&buffer[run.place], run.bytes}});
    const int shard = index_.rows[index].shard;
    index_.storage->read(shard_name(shard), ranges);
    requests_ += std::ssize(ranges);
    bytes_ += static_cast<std::int64_t>(total);

    for (std::size_t i = 0; i < places.size(); ++i) {
      if (!pieces[i].take({&buffer[places[i]], pieces[i].bytes}))
        fail_as_damaged(index, pieces[i].part);
    }
    for (const ByteRange& range : ranges) {
      if (disk_) disk_->write(shard, range.offset, range.into);
    }
    return places.size();
  }

  [[noreturn]] void fail_as_damaged(std::size_t index, const char* part) const {
    fail((index_.folder / shard_name(index_.rows[index].shard)).string(),
         ": is damaged (a checksum fails in the ", part, " of case ", index_.names[index], "); ",
         damaged_shard_remedy);
  }

  const StoreIndex& index_;
  mutable LruCache<std::uint64_t, Bytes> memory_;
  std::optional<DiskCache> disk_;
  mutable std::atomic<std::int64_t> requests_{0};
  mutable std::atomic<std::int64_t> bytes_{0};
};

}  // namespace

std::unique_ptr<CaseSource> stream_cases(const StoreIndex& index, const CacheOptions& caches) {
  return std::make_unique<StreamedCases>(index, caches);
}

}  // namespace voxtrain
