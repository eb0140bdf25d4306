// What the ranks of a command do with their doubts.
#pragma once

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// Prints the doubts, which all ranks have; or for some, refuses `source`.
void heed(const Doubts& doubts, const Scrutiny& scrutiny, const Path& source);

/// Collective. Every rank's, end to end.
Doubts gather_doubts(Cluster& cluster, const Doubts& mine);

}  // namespace voxtrain
