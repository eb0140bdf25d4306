#include "net/networks.hpp"
#include "voxtrain/benchmark/step.hpp"

namespace voxtrain::testing {
namespace {

TEST(Floor, IsTheArithmeticsWhereMemoryIsFreeAndRisesWhereItIsNot) {
  const StepSpec spec{.network = hippocampus(), .precision = DType::bf16};
  const double arithmetic = gpu_floor(spec, {.bytes_per_second = 1e30, .flops = 1e12}).seconds;
  EXPECT_NEAR(arithmetic, 0.114, 0.001);
  EXPECT_GT(gpu_floor(spec, {.bytes_per_second = 1e10, .flops = 1e12}).seconds, arithmetic);
}

}  // namespace
}  // namespace voxtrain::testing
