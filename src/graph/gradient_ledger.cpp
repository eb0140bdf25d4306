#include "gradient_ledger.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"

namespace voxtrain {

GradientLedger::GradientLedger(Graph& graph, Gradients& gradients,
                               const std::vector<Tensor>& constants, Ops& ops)
    : graph_(graph), gradients_(gradients), ops_(ops) {
  for (const Tensor& constant : constants) constants_.emplace(constant.buffer, constant.offset);
  for (const auto& [buffer, gradient] : gradients) ++holders_[gradient.buffer];
}

bool GradientLedger::is_variable(const Tensor& value) const {
  return value.exists() && value.type != DType::record &&
         !constants_.contains({value.buffer, value.offset});
}

bool GradientLedger::depends_on_variables(const Op& op) {
  const bool varies =
      std::ranges::any_of(reads_of(op), [&](const Tensor& read) { return is_variable(read); });
  for (const Tensor& written : writes_of(op)) {
    if (varies) {
      constants_.erase({written.buffer, written.offset});
    } else {
      constants_.emplace(written.buffer, written.offset);
    }
  }
  return varies;
}

Tensor GradientLedger::of(Tensor value) const {
  if (!is_variable(value)) return {};
  const auto found = gradients_.find(value.buffer);
  require(found != gradients_.end(), "a layer's output does not reach the loss");
  value.buffer = found->second.buffer;
  value.offset += found->second.offset;
  return value;
}

bool GradientLedger::owns(const Tensor& value) const {
  return has(value) && holders_.at(gradients_.at(value.buffer).buffer) == 1;
}

Tensor GradientLedger::to_change(const Tensor& output) {
  if (owns(output)) return of(output);
  const Tensor copy = graph_.like(output);
  ops_.emplace_back(TakeChannels{{of(output), copy}});
  return copy;
}

void GradientLedger::add(const Tensor& value, const Tensor& term) {
  if (!is_variable(value)) return;
  Tensor total = term;
  if (has(value)) {
    const Tensor so_far = of(value);
    total = owns(value) ? so_far : graph_.like(value);
    ops_.emplace_back(Combine{{term, total, so_far}});
    --holders_[so_far.buffer];
  }
  gradients_[value.buffer] = total;
  ++holders_[total.buffer];
}

void GradientLedger::settle(const Op& op) {
  const std::vector<Tensor> reads = reads_of(op);
  for (const Tensor& written : writes_of(op)) {
    if (has(written) && std::ranges::count(reads, written.buffer, &Tensor::buffer) == 0)
      --holders_[gradients_.at(written.buffer).buffer];
  }
}

}  // namespace voxtrain
