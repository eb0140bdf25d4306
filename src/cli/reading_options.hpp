#pragma once

#include "arguments.hpp"
#include "voxtrain/cases/reading.hpp"

namespace voxtrain {

/// For what files leave open; every command that reads scans has them.
Options reading_options();
Reading reading_from(const Arguments& arguments, bool resamples = false,
                     bool trusts_indices = false);

/// Of --channel-names.
std::vector<std::string> channel_names_from(const Arguments& arguments);

inline constexpr Option column_option{
    "column", "NAME=HEADER",
    "which column of a manifest is image, mask and so on; it may be repeated", true};

}  // namespace voxtrain
