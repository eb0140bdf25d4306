#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/volume.hpp"
#include "voxtrain/store/index.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {

/// A box inside a case.
struct Crop {
  std::size_t case_index = 0;
  Box box;
  /// If given, a part of the case for which it is false need not be filled in.
  std::function<bool(const Box&)> needs;
};

/// What has been read from the store itself, past any cache.
struct Traffic {
  std::int64_t requests = 0;
  std::int64_t bytes = 0;
};

/// A store's voxels, for any number of threads.
class CaseSource {
 public:
  virtual ~CaseSource() = default;

  /// Fills [channel][z][y][x] and [z][y][x]. Either may be null.
  virtual void read(const Crop& crop, Half* image, Label* mask) const = 0;
  [[nodiscard]] virtual std::vector<ForegroundRow> foreground(std::size_t index) const = 0;
  [[nodiscard]] virtual Volume<Label> original_mask(std::size_t index) const = 0;
  [[nodiscard]] virtual Traffic traffic() const = 0;
};

/// All of one case.
PackedCase stored_case(const StoreIndex& index, const CaseSource& source, std::size_t row);

struct CacheOptions {
  std::optional<std::int64_t> memory_bytes;  ///< for each rank
  Path folder;
  std::optional<std::int64_t> folder_bytes;
};

/// Fetches only the chunks that each call needs, checking their checksums.
std::unique_ptr<CaseSource> stream_cases(const StoreIndex& index, const CacheOptions& caches = {});

/// Collective. Each case is read once in the whole job, and each node holds one copy of them all.
std::unique_ptr<CaseSource> load_resident(Cluster& cluster, const StoreIndex& index);

enum class Loading : std::uint8_t { automatic, resident, streamed };

struct LoadOptions {
  Loading loading = Loading::automatic;
  CacheOptions caches;
  double seconds_to_spare = 3;      ///< for loading, when the choice is automatic
  std::int64_t reserved_bytes = 0;  ///< of memory, that this rank will need for other things
};

struct OpenedCases {
  std::unique_ptr<CaseSource> source;
  bool is_streamed = false;
};

/// Collective. Prints what it chose.
OpenedCases open_cases(Cluster& cluster, const StoreIndex& index, const LoadOptions& options);

/// Collective. Reads every chunk, and lists all the damaged cases in one error.
void verify_store(Cluster& cluster, const StoreIndex& index);

// ---- A store seen at a coarser spacing than it was packed at.

/// The index that the store would have at `spacing`, for all but reading its files.
StoreIndex index_at(const StoreIndex& store, const Spacing& spacing);

/// The cases of `view`, averaged from those of `store` as they are first asked for. It keeps up to
/// `cache_bytes` of them.
std::unique_ptr<CaseSource> coarse_cases(const StoreIndex& store, const CaseSource& source,
                                         const StoreIndex& view, std::int64_t cache_bytes);

// ---- A store's intensities as another plan would have clipped and scaled them.

/// The `stored` channels; but as `wanted`, where a view can show them so.
std::vector<ChannelPlan> channels_as_near_as(const std::vector<ChannelPlan>& wanted,
                                             const std::vector<ChannelPlan>& stored);

/// What the store clipped away stays lost.
std::unique_ptr<CaseSource> with_windows(std::unique_ptr<CaseSource> source,
                                         const std::vector<ChannelPlan>& stored,
                                         const std::vector<ChannelPlan>& seen);

}  // namespace voxtrain
