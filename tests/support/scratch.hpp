#pragma once

#include <cstdlib>
#include <string>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/files.hpp"

namespace voxtrain::testing {

/// A folder that is removed at the end of its life. Its name has a space, as users' often do.
class Scratch {
 public:
  Scratch() {
    std::string name = (std::filesystem::temp_directory_path() / "voxtrain test-XXXXXX").string();
    require(::mkdtemp(name.data()) != nullptr, "mkdtemp failed");
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  Path operator/(const Path& name) const { return path_ / name; }
  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace voxtrain::testing
