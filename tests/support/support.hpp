#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "voxtrain/base/files.hpp"
#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain::testing {

/// The ranks of the test program. MPI starts when this is first called.
Cluster& cluster();

/// A folder that is removed at the end of its life. Its name has a space, as users' often do.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  Path operator/(const Path& name) const { return path_ / name; }
  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

/// Whether `text` has every one of `parts`.
::testing::AssertionResult mentions(const std::string& text, const std::vector<std::string>& parts);

/// Whether `work` throws an Error whose message has every one of `parts`.
::testing::AssertionResult fails_with(const std::function<void()>& work,
                                      const std::vector<std::string>& parts);

void flip_bit(const Path& file, std::size_t offset);

/// The folder of real scans; empty if VOXTRAIN_TEST_DATA is not set.
Path real_scans();

#define SKIP_WITHOUT_REAL_SCANS() \
  if (real_scans().empty())       \
  GTEST_SKIP() << "VOXTRAIN_TEST_DATA does not name a folder of real scans"

}  // namespace voxtrain::testing
