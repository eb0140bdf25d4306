// Each thread of a block is a fiber. It runs as far ahead of the others as barriers and shuffles
// let it.
#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <deque>

#include "prelude.hpp"
#include "voxtrain/base/text.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's and the linker's
// names
uint3 threadIdx;
uint3 blockIdx;
dim3 gridDim;
extern "C" char __start_harness_shared[];
extern "C" char __stop_harness_shared[];
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace voxtrain::harness {
namespace {

namespace context = boost::context;

constexpr unsigned warp_size = 32;

enum class State : std::uint8_t { ready, at_barrier, at_shuffle, finished };

struct Thread {
  context::fiber fiber;
  context::fiber scheduler;
  State state = State::finished;
  std::uint64_t offered = 0;
  std::uint64_t received = 0;
  unsigned source = 0;
};

/// Never destroyed: unwinding a fiber throws, which sanitizers cannot follow.
std::deque<Thread>& threads = *new std::deque<Thread>;
const std::function<void()>* kernel = nullptr;

void pause_as(State state) {
  Thread& thread = threads[threadIdx.x];
  thread.state = state;
  thread.scheduler = std::move(thread.scheduler).resume();
}

void add_thread() {
  threads.emplace_back().fiber = {std::allocator_arg, context::protected_fixedsize_stack(128 << 10),
                                  [](context::fiber&& scheduler) -> context::fiber {
                                    threads[threadIdx.x].scheduler = std::move(scheduler);
                                    while (true) {
                                      (*kernel)();
                                      pause_as(State::finished);
                                    }
                                  }};
}

unsigned count_in(unsigned first, unsigned count, State state) {
  return static_cast<unsigned>(
      std::count_if(threads.begin() + first, threads.begin() + first + count,
                    [&](const Thread& thread) { return thread.state == state; }));
}

unsigned in_turn(unsigned turn, unsigned count) {
  return settings().reverse_threads ? count - 1 - turn : turn;
}

/// Until each of its threads has finished or is at a barrier.
void run_warp(unsigned first) {
  while (true) {
    for (unsigned turn = 0; turn < warp_size; ++turn) {
      threadIdx.x = first + in_turn(turn, warp_size);
      Thread& thread = threads[threadIdx.x];
      if (thread.state == State::ready) thread.fiber = std::move(thread.fiber).resume();
    }
    const unsigned shuffling = count_in(first, warp_size, State::at_shuffle);
    if (shuffling == 0) return;
    if (shuffling < warp_size)
      violate(concat("a divergent shuffle: ", shuffling, " of a warp's threads reached it"));
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      Thread& thread = threads[first + lane];
      if (thread.state != State::at_shuffle) continue;
      thread.received = threads[first + (thread.source < warp_size ? thread.source : lane)].offered;
      thread.state = State::ready;
    }
  }
}

void run_block(unsigned size) {
  std::fill(&__start_harness_shared[0], &__stop_harness_shared[0], '\xff');
  for (unsigned i = 0; i < size; ++i) threads[i].state = State::ready;
  while (true) {
    for (unsigned turn = 0; turn < size / warp_size; ++turn)
      run_warp(in_turn(turn, size / warp_size) * warp_size);
    const unsigned waiting = count_in(0, size, State::at_barrier);
    if (waiting == 0) return;
    if (waiting < size)
      violate(concat("a divergent barrier: ", waiting, " of a block's threads reached it"));
    for (unsigned i = 0; i < size; ++i) {
      if (threads[i].state == State::at_barrier) threads[i].state = State::ready;
    }
  }
}

}  // namespace

void block_barrier() {
  if (!settings().drop_barriers) pause_as(State::at_barrier);
}

std::uint64_t warp_exchange(unsigned mask, std::uint64_t value, unsigned source) {
  if (mask != 0xffffffffU) violate("a shuffle of part of a warp, which the harness does not model");
  Thread& thread = threads[threadIdx.x];
  thread.offered = value;
  thread.source = source;
  pause_as(State::at_shuffle);
  return thread.received;
}

cudaError_t launch_grid(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  const bool is_legal = grid.x >= 1 && grid.x < 1U << 31U && grid.y >= 1 && grid.y <= 65535 &&
                        block.x >= 1 && block.x <= 1024;
  const bool is_modelled = grid.z == 1 && block.y == 1 && block.z == 1 &&
                           block.x % warp_size == 0 && config.dynamicSmemBytes == 0;
  if (!is_legal || !is_modelled) return cudaErrorInvalidConfiguration;
  ++counts().kernels;
  return enqueue(config.stream, [grid, block, body = std::move(thread)] {
    while (threads.size() < block.x) add_thread();
    kernel = &body;
    gridDim = grid;
    for (unsigned turn = 0; turn < grid.x * grid.y; ++turn) {
      const unsigned index = in_turn(turn, grid.x * grid.y);
      blockIdx = {index % grid.x, index / grid.x, 0};
      run_block(block.x);
    }
  });
}

}  // namespace voxtrain::harness
