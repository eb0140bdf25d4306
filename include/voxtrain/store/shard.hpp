#pragma once

#include <optional>
#include <span>

#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/volume.hpp"
#include "voxtrain/store/chunks.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {

/// The shard takes its name only when it is finished.
class ShardWriter {
 public:
  ShardWriter(const StoreIndex& store, int shard);
  ShardWriter(const ShardWriter&) = delete;
  ShardWriter& operator=(const ShardWriter&) = delete;
  ~ShardWriter();

  /// Case `index` of the store, whose row gives its folds.
  void add(std::size_t index, const PackedCase& packed, const Doubts& doubts = {});
  /// Returns what the shard says of itself.
  StoreIndex finish();

 private:
  template <class Voxel>
  void write_volume(const std::string& name, std::span<const Voxel> volume, const Extent& extent,
                    const char* description, std::vector<ChunkRow>& table);

  const StoreIndex& store_;
  int shard_;
  Path draft_;
  StoreIndex own_;
  h5::File file_;
  Deflater deflater_;
};

/// In a bucket, a small copy of what a shard says of itself lies beside it until the store is
/// finished.
std::string shard_note_name(int shard);

/// What a shard says of itself.
StoreIndex read_shard_index(const StoreIndex& store, int shard);

/// Whether every table and chunk of a shard on disk matches its checksum. `own` is its index.
bool is_sound_shard(const StoreIndex& own, const std::function<void()>& between_cases);

/// Reads cases through parallel HDF5, checking every checksum. It keeps one shard open.
class CaseReader {
 public:
  explicit CaseReader(const StoreIndex& index) : index_(index) {}

  void read(std::size_t index, std::span<Half> image, std::span<Label> mask,
            std::span<ForegroundRow> foreground);

 private:
  /// Opens the case's shard and reads its tables.
  void seek(std::size_t index);
  template <class Voxel>
  void read_volume(const char* name, const Extent& extent, std::size_t first_chunk,
                   std::span<Voxel> volume);

  const StoreIndex& index_;
  int shard_ = -1;
  std::unique_ptr<h5::File> file_;
  std::string name_;
  std::vector<ChunkRow> chunks_;
  std::vector<ForegroundRow> foreground_;
  Inflater inflater_;
};

}  // namespace voxtrain
