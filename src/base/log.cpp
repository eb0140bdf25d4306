#include "voxtrain/base/log.hpp"

#include <algorithm>
#include <iostream>

namespace voxtrain {
namespace {

constexpr const char* erase_line = "\r\033[K";

struct Terminal {
  bool speaking = true;
  ProgressStyle style = ProgressStyle::lines;
  bool bar_showing = false;
  std::string prefix;
} terminal;

void erase_bar() {
  if (std::exchange(terminal.bar_showing, false)) std::cerr << erase_line;
}

}  // namespace

void configure_log(bool speaking, ProgressStyle style) {
  terminal = {.speaking = speaking, .style = style};
}

bool progress_is_a_bar() { return terminal.speaking && terminal.style == ProgressStyle::bar; }

LogScope::LogScope(bool speaking, std::string prefix)
    : was_speaking_(std::exchange(terminal.speaking, speaking)), style_before_(terminal.style) {
  terminal.prefix = std::move(prefix);
  if (terminal.style == ProgressStyle::bar) terminal.style = ProgressStyle::lines;
}

LogScope::~LogScope() { configure_log(was_speaking_, style_before_); }

void log_line(const std::string& line) {
  if (!terminal.speaking) return;
  erase_bar();
  std::cerr << terminal.prefix + line + '\n';
}

Progress::Progress(std::string task, std::string unit, double fraction)
    : task_(std::move(task)), unit_(std::move(unit)), first_fraction_(fraction) {}

Progress::~Progress() { erase_bar(); }

void Progress::update(double fraction, std::int64_t units, const std::string& detail) {
  if (!terminal.speaking || terminal.style == ProgressStyle::none) return;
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
  if (!bar) {
    note(task_, ": ", status);
    return;
  }
  constexpr std::size_t width = 10;
  std::string cells(static_cast<std::size_t>(fraction * width), '#');
  cells.resize(width, '.');
  std::cerr << concat(erase_line, task_, " [", cells, "] ", status);
  terminal.bar_showing = true;
}

}  // namespace voxtrain
