// A message names the file, the cause and the remedy: "scan.nii: it ends early; copy it again".
#pragma once

#include <stdexcept>

#include "voxtrain/base/text.hpp"

namespace voxtrain {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The command line is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// A file could not be written, so there is no point in going on to the next.
class WriteError : public Error {
 public:
  using Error::Error;
};

template <class Kind = Error, class... Parts>
[[noreturn]] void fail(const Parts&... message) {
  throw Kind(voxtrain::concat(message...));
}

/// A check that stays in release builds.
template <class Kind = Error, class... Parts>
void require(bool condition, const Parts&... message) {
  if (!condition) fail<Kind>(message...);
}

}  // namespace voxtrain
