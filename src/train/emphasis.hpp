// What the user holds still, and what the user weighs more.
#pragma once

#include "voxtrain/run/settings.hpp"

namespace voxtrain {

/// By output; empty if all weigh 1. Refuses a name that no label has.
std::vector<float> output_weights(const Settings& settings, const DataPlan& plan);

/// Refuses a pattern that matches nothing, and patterns that leave nothing to learn.
void check_frozen(const Settings& settings);

}  // namespace voxtrain
