// Each thread of a block is a fiber. It runs as far ahead of the others as barriers and shuffles
// let it.
#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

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
  context::fiber fiber;  ///< empty while it runs
  State state = State::finished;
  std::uint64_t offered = 0;
  std::uint64_t received = 0;
  unsigned source = 0;
};

constexpr unsigned largest_block = 1024;

/// Never destroyed: unwinding a fiber throws, which sanitizers cannot follow. The last is the host.
Thread* const threads = new Thread[largest_block + 1];
Thread* const host = &threads[largest_block];
Thread* previous = nullptr;
unsigned fibers_made = 0;
const std::function<void()>* kernel = nullptr;

/// The threads of a warp that are yet to have their turn.
struct Turns {
  unsigned next = 0;
  int step = 1;
  unsigned left = 0;
} turns;

/// To the next thread that is ready, or else back to the host. Not going by way of the host halves
/// the switches, which are most of a kernel's time.
void pass_turn(Thread* from) {
  Thread* to = host;
  for (; turns.left > 0 && to == host; --turns.left, turns.next += turns.step) {
    threadIdx.x = turns.next;
    if (threads[turns.next].state == State::ready) to = &threads[turns.next];
  }
  if (to == from) return;
  previous = from;
  context::fiber paused = std::move(to->fiber).resume();
  previous->fiber = std::move(paused);
}

void pause_as(State state) {
  threads[threadIdx.x].state = state;
  pass_turn(&threads[threadIdx.x]);
}

context::fiber run_kernels(context::fiber&& paused) {
  previous->fiber = std::move(paused);
  while (true) {
    (*kernel)();
    pause_as(State::finished);
  }
}

unsigned count_in(unsigned first, unsigned count, State state) {
  return static_cast<unsigned>(
      std::count_if(threads + first, threads + first + count,
                    [&](const Thread& thread) { return thread.state == state; }));
}

unsigned in_turn(unsigned turn, unsigned count) {
  return settings().reverse_threads ? count - 1 - turn : turn;
}

/// Until each of its threads has finished or is at a barrier.
void run_warp(unsigned first) {
  while (true) {
    turns = {first + in_turn(0, warp_size), settings().reverse_threads ? -1 : 1, warp_size};
    pass_turn(host);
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
                        block.x >= 1 && block.x <= largest_block;
  const bool is_modelled = grid.z == 1 && block.y == 1 && block.z == 1 &&
                           block.x % warp_size == 0 && config.dynamicSmemBytes == 0;
  if (!is_legal || !is_modelled) return cudaErrorInvalidConfiguration;
  ++counts().kernels;
  return enqueue(config.stream, [grid, block, body = std::move(thread)] {
    for (; fibers_made < block.x; ++fibers_made)
      threads[fibers_made].fiber = {std::allocator_arg,
                                    context::protected_fixedsize_stack(128 << 10), run_kernels};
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
