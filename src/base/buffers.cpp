#include "voxtrain/base/buffers.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <span>
#include <utility>

#include "voxtrain/base/extent.hpp"

namespace voxtrain {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;
/// Below this, malloc keeps what is freed anyway.
constexpr std::size_t least_mapped = 8 * huge_page;

using Mapping = std::span<std::byte>;

void unmap(Mapping mapping) noexcept {
  if (!mapping.empty()) static_cast<void>(::munmap(mapping.data(), mapping.size()));  // it is ours
}

class Shelf {
 public:
  /// The nearest in size, if any is near. Scans differ, so it is seldom the same.
  Mapping take(std::size_t bytes) {
    const auto mismatch = [&](Mapping mapping) {
      return std::max(mapping.size(), bytes) - std::min(mapping.size(), bytes);
    };
    const std::scoped_lock lock(mutex_);
    Mapping& nearest = *std::ranges::min_element(waiting_, {}, mismatch);
    return mismatch(nearest) < bytes / 2 ? std::exchange(nearest, {}) : Mapping();
  }

  /// Those that have waited longest make room.
  void put(Mapping mapping) noexcept {
    const std::scoped_lock lock(mutex_);
    auto* gap = std::ranges::find_if(waiting_.begin(), waiting_.end() - 1, &Mapping::empty);
    unmap(std::exchange(*gap, mapping));
    std::rotate(waiting_.begin(), gap, gap + 1);
    keep_within(most_bytes_);
  }

  void set_limit(std::size_t most_bytes) {
    const std::scoped_lock lock(mutex_);
    keep_within(most_bytes_ = most_bytes);
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    keep_within(0);
  }

 private:
  void keep_within(std::size_t room) noexcept {
    for (Mapping& mapping : waiting_) {
      if (mapping.size() > room) unmap(std::exchange(mapping, {}));
      room -= mapping.size();
    }
  }

  std::mutex mutex_;
  std::array<Mapping, 12> waiting_;  ///< the newest first
  std::size_t most_bytes_ = 0;
} shelf;

}  // namespace

void* take_buffer(std::size_t bytes) {
  if (bytes < least_mapped) return ::operator new(bytes);
  const std::size_t size = round_up(bytes, huge_page);
  if (const Mapping used = shelf.take(size); !used.empty()) {
    void* resized = ::mremap(used.data(), used.size(), size, MREMAP_MAYMOVE);
    if (resized != MAP_FAILED) return resized;
    unmap(used);
  }
  void* fresh = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (fresh == MAP_FAILED) throw std::bad_alloc();
  static_cast<void>(::madvise(fresh, size, MADV_HUGEPAGE));  // only advice
  return fresh;
}

void give_back_buffer(void* buffer, std::size_t bytes) noexcept {
  if (bytes < least_mapped) return ::operator delete(buffer);
  shelf.put({static_cast<std::byte*>(buffer), round_up(bytes, huge_page)});
}

BufferReuse::BufferReuse(std::size_t most_bytes) { shelf.set_limit(most_bytes); }

BufferReuse::~BufferReuse() { shelf.set_limit(0); }

void release_buffers() { shelf.clear(); }

}  // namespace voxtrain
