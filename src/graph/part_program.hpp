#pragma once

#include <map>

#include <functional>
#include "voxtrain/graph/split.hpp"

namespace voxtrain {

/// The program of one part of a sample, as it is written: what it has asked of the other parts, and
/// what it has of theirs. All parts make the same calls. Tensors are given in their whole form.
class PartProgram {
 public:
  /// Towards the part before, and the part after.
  enum Side : std::uint8_t { low, high };

  /// A tensor's outermost slice on each side, and the neighbour's that borders it. Neither exists
  /// where the sample ends.
  struct Border {
    std::array<Tensor, 2> edges;
    std::array<Tensor, 2> halos;
  };

  PartProgram(Graph& graph, const Split& split) : graph_(graph), split_(split) {}

  void emit(const Op& op) { ops_.push_back(op); }
  /// Its buffer shrinks with it.
  Tensor own(const Tensor& whole, int margin = 0);

  /// Starts to exchange the border of a cut tensor, unless that is known already.
  Border border_of(const Tensor& whole);
  /// Until the halos have come.
  void wait();

  /// All of a tensor, on every part or only on the first.
  Tensor gathered(const Tensor& whole, bool only_on_first = false);

  /// Of each part, the slices that it is to have; a count of 0 for none.
  using Wants = std::function<Slices(int)>;
  /// Some slices of a tensor, wherever they lie.
  Tensor fetched(const Tensor& whole, const Wants& wants);

  /// Emits `op`, whose `result` is of this part's voxels of `over`, and makes that the whole
  /// sample's.
  template <class Known>
  void emit_merged(Known& op, const Extent& over, Tensor& result, Merge::Rule rule) {
    const Merge merge = merge_into(result, over, rule);
    result = row_of(merge, split_.part);
    emit(op);
    share_and(merge);
  }

  /// What was known of a tensor's other parts is out of date.
  void forget(const Tensor& changed);

  /// A new tensor of so many.
  Tensor slices_like(Tensor form, int count);

  Ops finish() &&;

 private:
  Merge merge_into(const Tensor& result, const Extent& over, Merge::Rule rule);
  static Tensor row_of(const Merge& merge, int part);
  void share_and(const Merge& merge);
  void start(const Exchange& exchange);

  Graph& graph_;
  Split split_;
  Ops ops_;
  bool is_exchanging_ = false;
  std::map<int, Border> borders_;  ///< by buffer
  std::map<int, Tensor> wholes_;   ///< likewise
};

}  // namespace voxtrain
