// Any operation whose outputs each see a window of its input. A part fetches what its own slices
// need, runs the operation on that as if it were a whole sample, and keeps the middle of the
// result.
#pragma once

#include <utility>
#include "part_program.hpp"

namespace voxtrain {

/// The tensors of such an operation, as pointers into it.
struct Windowed {
  std::vector<Tensor*> fine;    ///< that have `stride` slices for each of the others'
  std::vector<Tensor*> coarse;  ///< or as many
  int stride = 1;
  /// How many fine slices a window reaches to either side. Nothing if it needs the whole sample.
  std::optional<int> reach;
};

Windowed windows_of(Convolution& op, int axis);
Windowed windows_of(Regridding& op, int axis);
Windowed windows_of(MaxPooling& op, int axis);

class WindowSplitter {
 public:
  WindowSplitter(const Split& split, PartProgram& program) : split_(split), program_(program) {}

  template <class Known>
  void operator()(Known op) {
    const std::vector<Tensor> written = writes_of(op);
    bool accumulate = false;
    if constexpr (requires { op.accumulate; }) accumulate = std::exchange(op.accumulate, false);
    const Ops endings = surround(windows_of(op, split_.axis), written, accumulate);
    program_.emit(op);
    for (const Op& ending : endings) program_.emit(ending);
  }

  /// A part adds the terms of its own outputs.
  void operator()(ConvWeightGradient op);

 private:
  /// Of the operation's two grids, what a part works on.
  struct Stretch {
    Slices fine;
    Slices coarse;
  };

  [[nodiscard]] Stretch stretch_of(const Windowed& op, bool fills_fine, int part) const;
  Tensor read(const Tensor& whole, const PartProgram::Wants& wants);
  /// Points the operation at its stretch. Returns what takes this part's slices from its results.
  Ops surround(const Windowed& op, const std::vector<Tensor>& written, bool accumulate);

  const Split& split_;
  PartProgram& program_;
  int whole_filters_ = 0;
};

}  // namespace voxtrain
