#pragma once

#include "voxtrain/graph/ops.hpp"

namespace voxtrain {

/// `forward`, with a `HeadLoss` in the place of each loss whose logits come from a `Head`.
Ops with_heads_in_losses(Ops forward);

}  // namespace voxtrain
