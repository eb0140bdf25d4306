#include "disk_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <bit>
#include <numeric>

namespace voxtrain {

namespace {

std::uint64_t bytes_on_disk(const Path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 ? status.st_blocks * 512 : 0;
}

}  // namespace

DiskCache::DiskCache(const Path& folder, std::optional<std::int64_t> capacity,
                     const StoreIndex& store)
    : shard_starts_(store.shard_identities.size() + 1) {
  make_folder(folder);
  const std::string prefix = concat("voxtrain-", ::getuid(), '-');
  const Path path =
      folder / concat(prefix, std::hex, checksum(store.rows, checksum(store.identity)), ".cache");
  const auto check = [&](bool succeeded) {
    if (!succeeded)
      fail(path.string(), ": cannot be written (", system_error_text(),
           "); choose another --cache-dir");
  };
  // The folder is often open to everyone, and these are patients' scans.
  const int raw = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  check(raw >= 0);
  file_ = decltype(file_)(raw);
  struct stat status{};
  check(::fstat(raw, &status) == 0);
  require(status.st_uid == ::geteuid(), path.string(),
          ": belongs to another user; choose another --cache-dir");

  // A power of two, so that ranks and later jobs come to the same size, and find each other's
  // bytes.
  std::vector<Path> caches = list_folder(folder);
  std::erase_if(caches, [&](const Path& file) {
    return !file.filename().string().starts_with(prefix) || file.extension() != ".cache";
  });
  std::uint64_t room = std::filesystem::space(folder).available;
  for (const Path& file : caches) room += bytes_on_disk(file);
  capacity_ = capacity ? *capacity : std::bit_floor(room / 2 + 1);
  if (static_cast<std::uint64_t>(status.st_size) > capacity_)
    check(::ftruncate(raw, static_cast<off_t>(capacity_)) == 0);

  // A shard ends with its last case's tables, or at most a case after them.
  for (std::size_t i = 0; i < store.rows.size(); ++i) {
    const CaseRow& row = store.rows[i];
    auto& end = shard_starts_[row.shard + 1];
    end = std::max<std::uint64_t>(end, std::max(row.chunks_offset, row.foreground_offset) +
                                           store.case_bytes(i) +
                                           row.foreground_count * sizeof(ForegroundRow));
  }
  std::partial_sum(shard_starts_.begin(), shard_starts_.end(), shard_starts_.begin());

  // Other stores keep what this one leaves. A job that still has one of them open loses nothing.
  std::uint64_t used = shard_starts_.back();
  for (const Path& file : caches) {
    if (file == path) continue;
    used += bytes_on_disk(file);
    if (used > capacity_) remove_quietly(file);
  }
}

template <class Byte, class Transfer>
bool DiskCache::transfer(int shard, std::uint64_t offset, std::span<Byte> bytes,
                         Transfer call) const {
  if (bytes.size() > capacity_) return false;
  for (std::uint64_t place = (shard_starts_[shard] + offset) % capacity_; !bytes.empty();
       place = 0) {
    const std::size_t count = std::min<std::uint64_t>(bytes.size(), capacity_ - place);
    if (call(file_.get(), bytes.data(), count, static_cast<off_t>(place)) !=
        static_cast<ssize_t>(count))
      return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

bool DiskCache::read(int shard, std::uint64_t offset, std::span<std::byte> into) const {
  return transfer(shard, offset, into, ::pread);
}

void DiskCache::write(int shard, std::uint64_t offset, std::span<const std::byte> bytes) const {
  transfer(shard, offset, bytes, ::pwrite);  // a write that fails is only a later miss
}

}  // namespace voxtrain
