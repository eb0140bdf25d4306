#include "voxtrain/graph/ops.hpp"

namespace voxtrain {
namespace {

std::vector<Tensor> existing(std::span<const Tensor> listed) {
  std::vector<Tensor> tensors;
  std::ranges::copy_if(listed, std::back_inserter(tensors), &Tensor::exists);
  return tensors;
}

}  // namespace

std::vector<Share> AllReduce::shares() const {
  std::vector<Share> all;
  const auto fill_to = [&](std::int64_t end) {
    const std::int64_t done = all.empty() ? 0 : all.back().end();
    if (end > done) all.push_back({done, end - done});
  };
  for (const Share& share : owned) {
    fill_to(share.first);
    all.push_back(share);
  }
  fill_to(values.elements());
  return all;
}

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& known) { return known.name; }, op);
}

double flops_of(const Op& op) {
  return std::visit(
      []<class Known>(const Known& known) {
        if constexpr (std::is_base_of_v<Convolution, Known>) {
          return 2.0 * known.output.batch * known.output.voxels() * known.weights.elements();
        }
        return 0.0;
      },
      op);
}

double work_of(const Op& op) {
  constexpr double flops_a_byte = 16;
  const bool waits_for_memory = std::visit(
      []<class Known>(const Known& known) {
        if constexpr (std::is_base_of_v<Convolution, Known>) return known.groups > 1;
        return std::is_base_of_v<Voxelwise, Known> || std::is_base_of_v<Window, Known>;
      },
      op);
  return std::max(flops_of(op),
                  waits_for_memory ? flops_a_byte * static_cast<double>(bytes_of(op)) : 0);
}

std::vector<Tensor> reads_of(const Op& op) {
  return std::visit([](const auto& known) { return existing(known.reads()); }, op);
}

std::vector<Tensor> writes_of(const Op& op) {
  return std::visit([](const auto& known) { return existing(known.writes()); }, op);
}

std::vector<Tensor> tensors_of(const Op& op) {
  std::vector<Tensor> tensors = reads_of(op);
  for (const Tensor& written : writes_of(op)) {
    if (std::ranges::none_of(tensors, [&](const Tensor& read) {
          return read.buffer == written.buffer && read.offset == written.offset;
        }))
      tensors.push_back(written);
  }
  return tensors;
}

std::size_t bytes_of(const Op& op) {
  std::size_t bytes = 0;
  for (const Tensor& tensor : tensors_of(op)) bytes += tensor.bytes();
  return bytes;
}

}  // namespace voxtrain
