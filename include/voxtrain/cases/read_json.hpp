#pragma once

#include <functional>
#include <set>

#include "voxtrain/base/files.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {

/// Calls `read` with a user's JSON, and puts the file's name before any complaint. Of an object's
/// entries, it keeps only the `wanted` ones, which must be short.
void read_json(const std::string& text, const Path& file, const std::set<Json>& wanted,
               const std::function<void(const Json&)>& read);

}  // namespace voxtrain
