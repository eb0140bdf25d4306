#pragma once

#include <set>

#include "voxtrain/graph/backward.hpp"

namespace voxtrain {

/// Where each value's gradient lies, while a backward pass is written. A value that several
/// operations read gets a term from each. The terms of a sum share one gradient, which is copied
/// only if one of them must change it.
class GradientLedger {
 public:
  GradientLedger(Graph& graph, Gradients& gradients, const std::vector<Tensor>& constants,
                 Ops& ops);

  /// Takes the forward operations in order. False if `op` reads only constants.
  bool depends_on_variables(const Op& op);
  [[nodiscard]] bool is_variable(const Tensor& value) const;

  /// All of it so far, to read. Nothing for a constant.
  [[nodiscard]] Tensor of(Tensor value) const;
  [[nodiscard]] bool has(const Tensor& value) const { return gradients_.contains(value.buffer); }
  /// Whether `value` has a gradient that no other value has too.
  [[nodiscard]] bool owns(const Tensor& value) const;
  /// That of an operation's output, or a copy, for the operation to overwrite.
  Tensor to_change(const Tensor& output);
  /// Adds a term, which may then be changed.
  void add(const Tensor& value, const Tensor& term);
  /// `op` has been differentiated, so its outputs need their gradients no longer.
  void settle(const Op& op);

 private:
  Graph& graph_;
  Gradients& gradients_;
  Ops& ops_;
  std::set<std::pair<int, std::size_t>> constants_;  ///< by buffer and offset
  std::map<int, int> holders_;                       ///< by a gradient's buffer
};

}  // namespace voxtrain
