#pragma once

#include "voxtrain/cases/masks.hpp"

namespace voxtrain {

/// A mask that went through JPEG, or was resized smoothly, has greys around its edges that are no
/// labels. If it is black and white but for those, it becomes 0 and 255. Otherwise it is refused.
void harden_soft_edges(Mask& mask, const Labelling& labelling, bool is_lossy);

}  // namespace voxtrain
