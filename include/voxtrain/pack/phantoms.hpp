#pragma once

#include "voxtrain/base/extent.hpp"
#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

struct PhantomOptions {
  Path folder;
  int cases = 40;
  Extent size{48, 48, 48};
  int channels = 1;
  std::uint64_t seed = 0;
  int organs = 0;
  int look_alikes = 0;
};

/// Collective. Writes an nnU-Net folder of noisy scans, each with an organ and a lesion inside it.
/// Decoys as bright as the lesion lie outside the organ, so a threshold cannot solve it.
///
/// With `organs`, each scan is instead a body with so many, whose volumes span a factor of 500.
/// They share four brightnesses, so only their shapes and neighbours tell them apart.
///
/// With `look_alikes`, it is one lopsided organ among so many that face other ways, and are not
/// labelled. It has no twin, so nothing in the labels says that mirroring would harm.
void write_phantoms(Cluster& cluster, const PhantomOptions& options);

}  // namespace voxtrain
