#include "voxtrain/graph/ops.hpp"

namespace voxtrain {

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& known) { return known.name; }, op);
}

std::vector<Tensor> tensors_of(const Op& op) {
  return std::visit(
      [](const auto& known) {
        std::vector<Tensor> tensors;
        std::ranges::copy_if(known.tensors(), std::back_inserter(tensors), &Tensor::exists);
        return tensors;
      },
      op);
}

}  // namespace voxtrain
