#pragma once

#include "../support/scratch.hpp"
#include "voxtrain/base/random.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/store/shard.hpp"

namespace voxtrain::testing {

/// A shard of random voxels, three chunks a case, written without MPI.
struct NoiseStore {
  static constexpr std::size_t count = 3;
  static constexpr Extent extent{4, 90, 6};

  NoiseStore() {
    index.folder = scratch.path();
    index.storage = open_storage(index.folder, 0);
    index.identity = "noise";
    index.shard_identities = {index.identity};
    index.plan.channels.resize(1);
    index.plan.labels = {{"background", 0}, {"organ", 1}};
    index.plan.spacing = {1, 1, 1};
    index.plan.median_extent = extent;
    index.plan.network = plan_network({index.plan.spacing, extent});
    index.rows.resize(count);
    ShardWriter shard(index, 0);
    for (std::size_t row = 0; row < count; ++row) {
      index.names.push_back(concat("case", row));
      cases.push_back(noise(Random(row)));
      shard.add(row, cases.back());
    }
    index.rows = shard.finish().rows;
  }

  static PackedCase noise(Random random) {
    PackedCase packed{.geometry = {extent, {.extent = extent}, extent, {1, 1, 1}},
                      .mask = Volume<Label>(extent),
                      .foreground = {{1, {2, 45, 3}}}};
    for (Label& label : packed.mask.values) {
      label = static_cast<Label>(random.below(2));
      packed.image.push_back(narrow<Half>(random.normal()));
    }
    packed.original_mask = packed.mask;
    return packed;
  }

  Scratch scratch;
  StoreIndex index;
  std::vector<PackedCase> cases;
};

}  // namespace voxtrain::testing
