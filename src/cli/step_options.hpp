// What `bench step` and `bench floor` have in common.
#pragma once

#include "command.hpp"
#include "voxtrain/benchmark/step.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {

Options step_options();
StepSpec step_spec(const Arguments& arguments, int ranks);
Json operations_of(const StepTiming& timing);

}  // namespace voxtrain
