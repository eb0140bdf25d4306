// Notes, warnings and progress. They go to the sink of log_sink.hpp.
#pragma once

#include <cstdint>
#include <string>

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/base/text.hpp"

namespace voxtrain {

bool progress_is_a_bar();

void log_line(const std::string& line);

template <class... Parts>
void note(const Parts&... parts) {
  log_line(voxtrain::concat(parts...));
}

template <class... Parts>
void warn(const Parts&... parts) {
  note("warning: ", parts...);
}

/// A bar with the rate and the time left, or a plain line now and then.
class Progress {
 public:
  /// `fraction` is the part of the task that an earlier invocation did.
  Progress(std::string task, std::string unit, double fraction = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `units` have been done since construction, which brings the task to `fraction`.
  void update(double fraction, std::int64_t units, const std::string& detail);
  void update(std::int64_t units, std::int64_t total) {
    update(static_cast<double>(units) / static_cast<double>(total), units, "");
  }

 private:
  std::string task_;
  std::string unit_;
  double first_fraction_;
  Stopwatch running_;
  Stopwatch since_shown_;
};

}  // namespace voxtrain
