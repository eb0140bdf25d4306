// Notes, warnings and progress, on standard error.
#pragma once

#include <cstdint>
#include <string>

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/base/text.hpp"

namespace voxtrain {

enum class ProgressStyle : std::uint8_t { bar, lines, none };

/// Called once at start-up. A process that is not `speaking` prints nothing through this header.
void configure_log(bool speaking, ProgressStyle style);

bool progress_is_a_bar();

/// While it lives, this process speaks or not as told, and begins each line with `prefix`. Progress
/// comes in lines, since others may be speaking too.
class LogScope {
 public:
  LogScope(bool speaking, std::string prefix);
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

 private:
  bool was_speaking_;
  ProgressStyle style_before_;
};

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
