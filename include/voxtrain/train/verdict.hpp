// What a run concludes from probing cases that it has trained on, and cases that it has not.
#pragma once

#include "voxtrain/net/misses.hpp"
#include "voxtrain/run/course.hpp"

namespace voxtrain {

struct ProbedSample {
  std::size_t row = 0;
  std::vector<Miss> misses;  ///< by output
};
using Probe = std::vector<ProbedSample>;

/// The same samples as they are, and mirrored along each of the `open_axes`.
struct Probes {
  Probe plain;
  std::array<Probe, 3> mirrored;
};

/// Those that may be mirrored, and are still in question.
AxisSet open_axes(const Course& course, const Freedom& freedom);

/// Sets the course, and returns what was measured and decided, in words.
std::string judge(Course& course, const Freedom& freedom, const Probes& seen, const Probes& unseen);

}  // namespace voxtrain
