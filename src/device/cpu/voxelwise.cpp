#include "kernels.hpp"
#include "parallel.hpp"
#include "voxtrain/graph/voxel_rules.hpp"

namespace voxtrain::cpu {
namespace {

template <class T, class Rule>
void fill_rows(T* output, int channels, const Rule rule, std::int64_t first, std::int64_t last) {
  const auto rows = static_cast<int>(Rule::is_flat ? last - first : 1);
  for (std::int64_t row = first; row < last; row += rows) {
    const auto value_of = rule(row);
    T* values = output + row * channels;
    VOXTRAIN_INDEPENDENT
    for (int i = 0; i < rows * channels; ++i) values[i] = narrow<T>(value_of(i));
  }
}

}  // namespace

Kernel make_kernel(const VoxelwiseOp& op) {
  return {.run = [op](const Memory& memory) {
    rules::with_rule(op, memory, [&]<class T>(T, const Tensor& output, const auto& rule) {
      parallel_blocks(output.batch * output.voxels(), block_elements / output.channels,
                      [&](std::int64_t first, std::int64_t last) {
                        fill_rows(memory.at<T>(output), output.channels, rule, first, last);
                      });
    });
  }};
}

}  // namespace voxtrain::cpu
