// Device memory starts poisoned, has a guard page on each side, and faults if the host touches it.
#include <sys/mman.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>

#include "harness.hpp"
#include "voxtrain/base/extent.hpp"

namespace voxtrain::harness {
namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t total_memory = std::size_t{80} << 30U;

/// From the start of each allocation to its size.
using Blocks = std::map<const char*, std::size_t>;
Blocks device_blocks;
Blocks pinned_blocks;
int accessors = 0;

bool holds(const Blocks& blocks, const void* start, std::size_t bytes) {
  const auto* first = static_cast<const char*>(start);
  const auto next = blocks.upper_bound(first);
  return next != blocks.begin() &&
         first + bytes <= std::prev(next)->first + std::prev(next)->second;
}

/// An allocation ends as near the end of its pages as alignment allows.
char* first_page_of(const char* block) {
  return const_cast<char*>(block) - reinterpret_cast<std::uintptr_t>(block) % page;
}
std::size_t page_bytes(std::size_t bytes) { return round_up(bytes, page); }

void protect_all(int protection) {
  for (const auto& [block, bytes] : device_blocks) {
    if (mprotect(first_page_of(block), page_bytes(bytes), protection) != 0)
      violate("mprotect failing");
  }
}

void open_page(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  const auto* address = static_cast<const char*>(fault->si_addr);
  if (!holds(device_blocks, address, 1) ||
      mprotect(first_page_of(address), page, PROT_READ | PROT_WRITE) != 0)
    std::abort();
  counts().traffic += page;
}

}  // namespace

void run_on_device(const std::function<void()>& work) {
  if (!settings().counts_traffic) return work();
  struct sigaction ours{};
  struct sigaction before{};
  ours.sa_sigaction = open_page;
  ours.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &ours, &before) != 0) violate("sigaction failing");
  protect_all(PROT_NONE);
  work();
  protect_all(PROT_READ | PROT_WRITE);
  if (sigaction(SIGSEGV, &before, nullptr) != 0) violate("sigaction failing");
}

bool is_device_memory(const void* start, std::size_t bytes) {
  return holds(device_blocks, start, bytes);
}
bool is_pinned_memory(const void* start, std::size_t bytes) {
  return holds(pinned_blocks, start, bytes);
}

DeviceAccess::DeviceAccess() {
  if (accessors++ == 0) protect_all(PROT_READ | PROT_WRITE);
}

DeviceAccess::~DeviceAccess() {
  if (--accessors == 0) protect_all(PROT_NONE);
}

}  // namespace voxtrain::harness

using namespace voxtrain::harness;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name):
// CUDA's names

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *free = *total = total_memory;
  for (const auto& [block, bytes] : device_blocks) *free -= bytes;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** block, std::size_t bytes) {
  if (is_capturing()) return cudaErrorStreamCaptureUnsupported;
  void* mapping = mmap(nullptr, page_bytes(bytes) + 2 * page, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return cudaErrorMemoryAllocation;
  char* start =
      static_cast<char*>(mapping) + page + page_bytes(bytes) - voxtrain::round_up(bytes, 256);
  device_blocks[start] = bytes;
  const DeviceAccess access;
  *block = std::memset(start, 0xff, bytes);
  return cudaSuccess;
}

cudaError_t cudaFree(void* block) {
  if (is_capturing()) return cudaErrorStreamCaptureUnsupported;
  drain_streams();
  const auto found = device_blocks.extract(static_cast<char*>(block));
  return found && munmap(first_page_of(found.key()) - page,
                         page_bytes(found.mapped()) + 2 * page) == 0
             ? cudaSuccess
             : cudaErrorInvalidValue;
}

cudaError_t cudaHostAlloc(void** block, std::size_t bytes, unsigned /*flags*/) {
  if (is_capturing()) return cudaErrorStreamCaptureUnsupported;
  if (posix_memalign(block, page, bytes) != 0) return cudaErrorMemoryAllocation;
  pinned_blocks[static_cast<char*>(std::memset(*block, 0xff, bytes))] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* block) {
  drain_streams();
  if (pinned_blocks.erase(static_cast<char*>(block)) == 0) return cudaErrorInvalidValue;
  std::free(block);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* start, int value, std::size_t bytes, cudaStream_t stream) {
  if (!is_device_memory(start, bytes)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memset(start, value, bytes); });
}

/// The host's side is read or written when the copy runs, which is as late as can be.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (is_device_memory(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      is_device_memory(from, bytes) != (kind != cudaMemcpyHostToDevice))
    return cudaErrorInvalidValue;
  const bool is_pageable = kind != cudaMemcpyDeviceToDevice &&
                           !is_pinned_memory(kind == cudaMemcpyHostToDevice ? from : to, bytes);
  if (is_pageable && is_capturing()) return cudaErrorStreamCaptureUnsupported;
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
