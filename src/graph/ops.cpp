#include "voxtrain/graph/ops.hpp"

namespace voxtrain {

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& known) { return known.name; }, op);
}

std::vector<Tensor> tensors_of(const Op& op) {
  return std::visit(
      [](const auto& known) {
        const auto tensors = known.tensors();
        return std::vector(tensors.begin(), tensors.end());
      },
      op);
}

}  // namespace voxtrain
