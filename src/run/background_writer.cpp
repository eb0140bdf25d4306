#include "voxtrain/run/background_writer.hpp"

namespace voxtrain {

void BackgroundWriter::start(std::vector<RunFile> files) {
  collect();
  if (failure_) return;
  since_start_.lap();
  writing_ = std::async(std::launch::async, [this, queue = std::move(files)] {
    for (const auto& [file, content, previous] : queue) {
      lock_.check_held();
      write_atomically(file, content, previous);
      if (backup_ != nullptr) backup_->mark(file);
    }
  });
}

bool BackgroundWriter::is_busy() const {
  return writing_.valid() &&
         writing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

bool BackgroundWriter::has_failed() {
  if (!is_busy()) collect();
  return failure_ != nullptr;
}

void BackgroundWriter::finish() {
  collect();
  if (failure_) std::rethrow_exception(failure_);
}

void BackgroundWriter::collect() {
  try {
    if (writing_.valid()) writing_.get();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

}  // namespace voxtrain
