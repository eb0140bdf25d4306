// The harness must be able to fail.
#include "harness/prelude.hpp"
// The prelude comes before any kernel's header.
#include <csignal>
#include <cstring>

#include "context.hpp"
#include "fixture.hpp"
#include "launch.cuh"

namespace voxtrain::testing {
namespace {

struct Store {
  __device__ void operator()() const { values[cuda::thread_index()] = value; }
  float* values;
  float value;
};

struct HalfAWarpShuffles {
  __device__ void operator()() const {
    if (cuda::thread_index() % 2 == 0) __shfl_xor_sync(cuda::whole_warp, 1.0F, 1);
  }
};

constexpr int faulted_there = 42;

/// From now on, a fault at `address` ends the process with `faulted_there`.
void expect_fault_at(const void* address) {
  static const void* expected = nullptr;
  expected = address;
  struct sigaction action{};
  action.sa_sigaction = [](int, siginfo_t* fault, void*) {
    std::_Exit(fault->si_addr == expected ? faulted_there : 1);
  };
  action.sa_flags = SA_SIGINFO;
  require(sigaction(SIGSEGV, &action, nullptr) == 0, "sigaction failed");
}

class Harness : public UnderHarness {
 protected:
  float first_value() {
    float value = 0;
    VOXTRAIN_CUDA(cudaMemcpyAsync, &value, values, sizeof value, cudaMemcpyDeviceToHost,
                  context.compute());
    context.synchronise();
    return value;
  }

  cuda::Context context{{}, alone};
  cuda::DeviceMemory memory = cuda::allocate_on_device(cuda::block_threads * sizeof(float));
  float* values = static_cast<float*>(memory.get());
};

TEST_F(Harness, CatchesADroppedEventWait) {
  const auto what_arrives = [&] {
    const auto device = make_device();
    const Allocation place = device->allocate(sizeof(float));
    const auto staging = device->make_staging(4096);  // large enough for the copy stream
    std::array value{7.0F};
    std::memcpy(staging->host().data(), value.data(), sizeof value);
    staging->upload(std::array{Staging::Piece{0, sizeof value, place.get()}});
    device->download(std::as_writable_bytes(std::span(value)), place.get());
    return value.front();
  };
  EXPECT_EQ(what_arrives(), 7);
  harness::settings().drop_event_waits = true;
  EXPECT_TRUE(std::isnan(what_arrives()));  // the poison that was there before the upload
}

TEST_F(Harness, CatchesAMissingBarrier) {
  harness::settings().drop_barriers = true;
  for (const char* name : {"instance_norm", "nesterov"})
    EXPECT_TRUE(
        fails_with([&] { check_case(case_named(name), DType::f32, *make_device()); }, {"element"}))
        << name;
}

TEST_F(Harness, CatchesADivergentShuffleAndAnIllegalLaunch) {
  cuda::launch(context.launcher(), 1, 1, HalfAWarpShuffles{});
  EXPECT_TRUE(fails_with([&] { context.synchronise(); }, {"divergent shuffle"}));
  EXPECT_NE(harness::take_violation(), "");
  EXPECT_THROW(cuda::launch(context.launcher(), 1, 70000, Store{values, 1}), Error);
}

TEST_F(Harness, CatchesAMisalignedPointer) {
  const Memory shifted{.base = static_cast<std::byte*>(memory.get()), .offsets = {8}};
  const Tensor tensor{.buffer = 0, .channels = 8, .pitch = 8};
  const auto add_bias = [&] {
    cuda::make_kernel(AddBias{tensor, tensor}, context.launcher()).run(shifted);
    context.synchronise();
  };
  EXPECT_DEATH(add_bias(), "misaligned address");
}

TEST_F(Harness, CatchesAnOverrunAndTheHostTouchingDeviceMemory) {
  const auto overrun = [&] {
    expect_fault_at(values + cuda::block_threads);
    cuda::launch(context.launcher(), 1, 1, Store{values + 1, 1});
    context.synchronise();
  };
  const auto touch = [&] {
    expect_fault_at(values);
    *static_cast<volatile float*>(values) = 1;
  };
  EXPECT_EXIT(overrun(), ::testing::ExitedWithCode(faulted_there), "");
  EXPECT_EXIT(touch(), ::testing::ExitedWithCode(faulted_there), "");
  EXPECT_TRUE(std::isnan(first_value()));
}

TEST_F(Harness, FreezesACapturedValueAndBarsAllocationDuringCapture) {
  Store kernel{values, 1};
  VOXTRAIN_CUDA(cudaStreamBeginCapture, context.compute(), cudaStreamCaptureModeThreadLocal);
  cuda::launch(context.launcher(), 1, 1, kernel);
  EXPECT_THROW(cuda::allocate_on_device(4), Error);
  cudaGraph_t graph = nullptr;
  VOXTRAIN_CUDA(cudaStreamEndCapture, context.compute(), &graph);
  EXPECT_TRUE(std::isnan(first_value()));

  kernel.value = 2;
  cudaGraphExec_t replay = nullptr;
  VOXTRAIN_CUDA(cudaGraphInstantiateWithFlags, &replay, graph, 0);
  VOXTRAIN_CUDA(cudaGraphLaunch, replay, context.compute());
  EXPECT_EQ(first_value(), 1);
  cuda::launch(context.launcher(), 1, 1, kernel);
  EXPECT_EQ(first_value(), 2);
  VOXTRAIN_CUDA(cudaGraphExecDestroy, replay);
  VOXTRAIN_CUDA(cudaGraphDestroy, graph);
}

TEST_F(Harness, CatchesTwoCommunicatorsAtWorkInNoOrder) {
  cuda::Communicator first(alone, Mesh::Axis::all, 10);
  cuda::Communicator second(alone, Mesh::Axis::parts, 10);
  const cuda::Stream other = cuda::make_stream();
  const cuda::Event event = cuda::make_event();
  const auto sum_on_both = [&](bool are_chained) {
    first.sum(values, std::array{Share{0, 1}}, context.compute());
    if (are_chained) cuda::follow(other.get(), context.compute(), event);
    second.sum(values, std::array{Share{1, 1}}, other.get());
    harness::drain_streams();
  };
  EXPECT_NO_THROW(sum_on_both(false));
  ASSERT_EQ(setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "0", 1), 0);
  EXPECT_NO_THROW(sum_on_both(true));
  EXPECT_TRUE(fails_with([&] { sum_on_both(false); }, {"two communicators at work in no order"}));
  EXPECT_EQ(cuda::nccl().ncclGroupEnd(), ncclSuccess);
  ASSERT_EQ(setenv("NCCL_LAUNCH_ORDER_IMPLICIT", "1", 1), 0);
}

TEST_F(Harness, CatchesAStreamThatACaptureLeftUnjoined) {
  context.connect();
  VOXTRAIN_CUDA(cudaStreamBeginCapture, context.compute(), cudaStreamCaptureModeThreadLocal);
  context.start_sum(values, 1);
  cudaGraph_t graph = nullptr;
  EXPECT_EQ(cudaStreamEndCapture(context.compute(), &graph), cudaErrorStreamCaptureUnjoined);
}

}  // namespace
}  // namespace voxtrain::testing
