#pragma once

#include "voxtrain/net/input.hpp"

namespace voxtrain {

/// What a task asks of a step.
class NetworkTask {
 public:
  static const NetworkTask& of(tasks::Segmentation task);
  static const NetworkTask& of(tasks::Classification task);
  virtual ~NetworkTask() = default;

  /// To someone who asks for the network of another task.
  [[nodiscard]] virtual const char* advice_on_models() const = 0;
  /// How a prepared scan becomes the network's input, in words.
  [[nodiscard]] virtual const char* presentation() const = 0;
  /// Whether a short run may have a smaller network, patch or resolution than planned.
  [[nodiscard]] virtual bool may_shrink() const = 0;

  /// Of the targets that go with an image of that extent.
  [[nodiscard]] virtual Extent target_extent(const Extent& image) const = 0;
  /// Appends the operations that turn `crops.masks` into the targets of the patch.
  virtual Tensor targets_from_crops(Graph& graph, Ops& ops, const CropInputs& crops,
                                    const Extent& patch) const = 0;
  /// Beside the cross-entropy's 1.
  [[nodiscard]] virtual float dice_weight() const = 0;
};

}  // namespace voxtrain
