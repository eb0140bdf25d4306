// Which kernel takes a convolution: by rule and never by timing, so that runs repeat.
#include "data_gradient.hpp"
#include "depthwise.hpp"
#include "kernels.hpp"
#include "onednn.hpp"
#include "onednn_convolution.hpp"
#include "panels.hpp"
#include "parallel.hpp"
#include "weight_gradient.hpp"
#include "winograd.hpp"

namespace voxtrain::cpu {
namespace {

bool takes_depthwise(const Convolution& op) {
  return op.is_depthwise() && op.groups % panel == 0 && widest_vectors() != Vectors::baseline;
}

/// Our other kernels have no groups or dilation. All need AVX2 or wider, and none keeps up with
/// AMX.
bool leaves_to_onednn(const Convolution& op) {
  return widest_vectors() == Vectors::baseline || !op.is_plain() ||
         (multiplies_bf16(op) && has_instructions(dnnl::cpu_isa::avx512_core_amx));
}

/// AVX-512 multiplies bf16 at most twice as fast as fp32.
bool takes_winograd(const Convolution& op) {
  return !leaves_to_onednn(op) && winograd::speed_up(op) > (multiplies_bf16(op) ? 2 : 1);
}

}  // namespace

Kernel make_kernel(const ConvForward& op) {
  if (takes_depthwise(op)) return depthwise_kernel(op);
  return takes_winograd(op) ? winograd::make_kernel(op) : onednn_kernel(op);
}

Kernel make_kernel(const ConvDataGradient& op) {
  if (takes_depthwise(op)) return depthwise_kernel(op);
  if (voxels(op.stride) == 1)
    return takes_winograd(op) ? winograd::make_kernel(op) : onednn_kernel(op);
  const bool is_direct = !leaves_to_onednn(op) && !op.skip.exists() &&
                         voxels(op.stride) <= most_places && op.input.channels % panel == 0 &&
                         op.output.channels % panel == 0;
  return is_direct ? direct_data_gradient(op) : onednn_kernel(op);
}

Kernel make_kernel(const ConvWeightGradient& op) {
  if (takes_depthwise(op)) return depthwise_kernel(op);
  if (takes_winograd(op)) return winograd::make_kernel(op);
  if (leaves_to_onednn(op) || multiplies_bf16(op)) return onednn_kernel(op);
  std::vector<Kernel> kernels;
  for (const ConvWeightGradient& part : with_one_input_each(op))
    kernels.push_back(direct_weight_gradient(part));
  return in_turn(std::move(kernels));
}

}  // namespace voxtrain::cpu
