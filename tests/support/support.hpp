#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "scratch.hpp"
#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain::testing {

/// The ranks of the test program. MPI starts when this is first called.
Cluster& cluster();

/// Whether `text` has every one of `parts`.
::testing::AssertionResult mentions(const std::string& text, const std::vector<std::string>& parts);

/// Whether `work` throws an Error whose message has every one of `parts`.
::testing::AssertionResult fails_with(const std::function<void()>& work,
                                      const std::vector<std::string>& parts);

void flip_bit(const Path& file, std::size_t offset);

/// The folder of real scans; empty if VOXTRAIN_TEST_DATA is not set.
Path real_scans();

/// Skips the test unless `is_met`. tests/system/conftest.py lists the needs; a test fails instead
/// if VOXTRAIN_TEST_NEEDS has its need, or if it is skipped in any other way.
#define NEEDS(need, is_met) \
  if (!(is_met)) GTEST_SKIP() << "needs " need

}  // namespace voxtrain::testing
