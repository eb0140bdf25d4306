#include "terminal.hpp"

#include <iostream>
#include <utility>

#include "voxtrain/base/text.hpp"

namespace voxtrain {
namespace {

bool bar_is_showing = false;

std::string erased_bar() { return std::exchange(bar_is_showing, false) ? "\r\033[K" : ""; }

void draw_bar(const std::optional<ProgressReport>& report) {
  std::string text = erased_bar();
  if (report) {
    constexpr std::size_t width = 10;
    std::string cells(static_cast<std::size_t>(report->fraction * width), '#');
    cells.resize(width, '.');
    text += concat(report->task, " [", cells, "] ", report->status);
    bar_is_showing = true;
  }
  std::cerr << text;
}

}  // namespace

LogSink terminal(ProgressStyle style) {
  return {[](const std::string& line) { std::cerr << erased_bar() + line + '\n'; }, style,
          draw_bar};
}

}  // namespace voxtrain
