#include "voxtrain/base/log.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "voxtrain/base/log_sink.hpp"

namespace voxtrain {
namespace {

std::mutex log_mutex;
LogSink log_sink;
bool is_speaking = false;

LogSink with_prefix(const LogSink& sink, const std::string& prefix) {
  if (!sink.line) return {};
  return {[line = sink.line, prefix](const std::string& text) { line(prefix + text); },
          std::max(sink.style, ProgressStyle::lines)};
}

void show_bar(const std::optional<ProgressReport>& report) {
  const std::scoped_lock lock(log_mutex);
  log_sink.bar(report);
}

}  // namespace

LogScope::LogScope(LogSink sink, bool speaks) {
  const std::scoped_lock lock(log_mutex);
  spoke_before_ = std::exchange(is_speaking, speaks && sink.line);
  sink_before_ = std::exchange(log_sink, std::move(sink));
}

LogScope::LogScope(const std::string& prefix, bool speaks)
    : LogScope(with_prefix(log_sink, prefix), speaks) {}

LogScope::~LogScope() {
  const std::scoped_lock lock(log_mutex);
  log_sink = std::move(sink_before_);
  is_speaking = spoke_before_;
}

bool progress_is_a_bar() {
  return is_speaking && log_sink.style == ProgressStyle::bar && log_sink.bar;
}

void log_line(const std::string& line) {
  const std::scoped_lock lock(log_mutex);
  if (is_speaking) log_sink.line(line);
}

Progress::Progress(std::string task, std::string unit, double fraction)
    : task_(std::move(task)), unit_(std::move(unit)), first_fraction_(fraction) {}

Progress::~Progress() {
  if (progress_is_a_bar()) show_bar(std::nullopt);
}

void Progress::update(double fraction, std::int64_t units, const std::string& detail) {
  if (!is_speaking || log_sink.style == ProgressStyle::none) return;
  const bool bar = progress_is_a_bar();
  const double seconds = running_.seconds();
  // Lines thin out as the task goes on: the first comes soon, and a week's log stays readable.
  if (since_shown_.seconds() < (bar ? 0.2 : std::clamp(seconds / 10, 5.0, 300.0))) return;
  since_shown_.lap();

  fraction = std::clamp(fraction, 0.0, 1.0);
  std::string status = concat(fixed(100 * fraction, 0), "%, ", detail, detail.empty() ? "" : ", ",
                              fixed(static_cast<double>(units) / seconds, 1), ' ', unit_, "/s");
  if (fraction > first_fraction_) {
    status += concat(", ", show_seconds(seconds * (1 - fraction) / (fraction - first_fraction_)),
                     " left");
  }
  if (bar) return show_bar(ProgressReport{task_, fraction, status});
  note(task_, ": ", status);
}

}  // namespace voxtrain
