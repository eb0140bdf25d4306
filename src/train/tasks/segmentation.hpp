#pragma once

#include "../validation.hpp"

namespace voxtrain {

std::unique_ptr<Validation> validate_masks(const Scoring& scoring, ValidationSpec spec);

}  // namespace voxtrain
