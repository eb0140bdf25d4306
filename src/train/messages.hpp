// What a run says of itself at its start and its end.
#pragma once

#include "votes.hpp"

namespace voxtrain {

void announce(const Run& run);
std::string finished_message(const Run& run, const RunFolder& folder);
std::string paused_message(const Run& run, Stop stop);

}  // namespace voxtrain
