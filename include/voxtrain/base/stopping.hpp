// How long work learns that it is to pause.
#pragma once

#include <stop_token>
#include <utility>

namespace voxtrain {

/// While it lives, its token is the one that this process heeds.
class StopScope {
 public:
  explicit StopScope(std::stop_token token) : before_(std::exchange(heeded, std::move(token))) {}
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope() { heeded = std::move(before_); }

  /// Any thread may ask.
  static bool is_requested() { return heeded.stop_requested(); }

 private:
  static inline std::stop_token heeded;
  std::stop_token before_;
};

}  // namespace voxtrain
