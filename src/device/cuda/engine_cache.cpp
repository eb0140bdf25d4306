#include "engine_cache.hpp"

#include <fstream>

#include "voxtrain/base/log.hpp"

namespace voxtrain::cuda {

EngineCache::EngineCache(Path file, std::string machine)
    : file_(std::move(file)), machine_(std::move(machine)) {
  read();
}

// The key comes last and has a mark at its end, so a line that was cut short matches nothing.
std::string EngineCache::key_of(const std::string& problem) const {
  return concat(machine_, ": ", problem, '.');
}

void EngineCache::read() {
  std::ifstream lines(file_);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string name;
    std::string key;
    if (std::getline(words >> name >> std::ws, key)) names_[key] = name;
  }
}

std::string EngineCache::find(const std::string& problem) const {
  const auto found = names_.find(key_of(problem));
  return found == names_.end() ? "" : found->second;
}

void EngineCache::add(const std::string& problem, const std::string& name) {
  if (file_.empty()) return;
  // A job's ranks all time the same problems, and one line is enough.
  const std::string outdated = find(problem);
  read();
  if (find(problem) != outdated) return;

  std::error_code ignored;  // the write will fail too, and say why
  std::filesystem::create_directories(file_.parent_path(), ignored);
  std::ofstream lines(file_, std::ios::app);
  if (lines << concat(name, ' ', key_of(problem), '\n') << std::flush) return;
  warn(file_.string(), ": ", system_error_text(),
       ", so the next job will time cuDNN's engines again; give another --engine-cache, or none");
  file_.clear();
}

}  // namespace voxtrain::cuda
