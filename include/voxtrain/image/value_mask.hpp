#pragma once

#include "voxtrain/image/volume.hpp"

namespace voxtrain {

/// Label values, as users' files have them.
using ValueMask = Volume<std::uint16_t>;

}  // namespace voxtrain
