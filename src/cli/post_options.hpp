#pragma once
// The options for post-processing, which `train`, `predict` and `export` share.

#include "arguments.hpp"
#include "voxtrain/plan/post_processing.hpp"

namespace voxtrain {

Options post_options();
PostChoices post_choices_from(const Arguments& arguments);

}  // namespace voxtrain
