#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace voxtrain {

enum class ProgressStyle : std::uint8_t { bar, lines, none };

struct ProgressReport {
  std::string task;
  double fraction = 0;
  std::string status;
};

/// Where notes, warnings and progress go. Any thread may call it, but only one at a time.
struct LogSink {
  std::function<void(const std::string&)> line;  ///< without it, nothing is said
  ProgressStyle style = ProgressStyle::lines;
  /// For the style `bar`: called several times a second, and with nothing when the task ends.
  std::function<void(const std::optional<ProgressReport>&)> bar;
};

/// While it lives, it decides where this process's log goes.
class LogScope {
 public:
  LogScope(LogSink sink, bool speaks);
  /// To the sink in use, with `prefix` before each line. Progress comes in lines, since others may
  /// be speaking too.
  LogScope(const std::string& prefix, bool speaks);
  LogScope(const LogScope&) = delete;
  LogScope& operator=(const LogScope&) = delete;
  ~LogScope();

 private:
  LogSink sink_before_;
  bool spoke_before_;
};

}  // namespace voxtrain
