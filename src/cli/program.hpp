#pragma once

#include <string>
#include <vector>

namespace voxtrain {

/// Runs the command line `words`, which follow the program's name, and returns the exit status.
int run_program(const std::vector<std::string>& words);

}  // namespace voxtrain
