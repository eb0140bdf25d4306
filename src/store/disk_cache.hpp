#pragma once

#include <unistd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "voxtrain/base/handle.hpp"
#include "voxtrain/store/index.hpp"

namespace voxtrain {

/// A store's bytes on a local disk, for all the processes of a node. It is one file, in which the
/// shards lie end to end, wrapping round at its capacity. It needs no index and no lock: a reader
/// knows the checksum of what it wants, and whatever fails that is a miss.
class DiskCache {
 public:
  /// Without a `capacity`, it takes up to half of the disk's free space.
  DiskCache(const Path& folder, std::optional<std::int64_t> capacity, const StoreIndex& store);

  /// False if `into` surely does not hold those bytes of the shard.
  [[nodiscard]] bool read(int shard, std::uint64_t offset, std::span<std::byte> into) const;
  void write(int shard, std::uint64_t offset, std::span<const std::byte> bytes) const;

 private:
  template <class Byte, class Transfer>
  bool transfer(int shard, std::uint64_t offset, std::span<Byte> bytes, Transfer call) const;

  Handle<int, ::close> file_;
  std::uint64_t capacity_ = 0;
  std::vector<std::uint64_t> shard_starts_;
};

}  // namespace voxtrain
