#include "voxtrain/ingest/pack.hpp"

#include "command.hpp"

namespace voxtrain {
namespace {

Outcome run(const Arguments& arguments, Cluster& cluster) {
  const StoreIndex store = pack(cluster, {.dataset = arguments.operands()[0],
                                          .store = arguments.operands()[1],
                                          .skip_bad = arguments.flag("skip-bad"),
                                          .shard_bytes = arguments.bytes("shard-size"),
                                          .spacing = arguments.spacing("spacing")});
  return {describe(store)};
}

}  // namespace

Command pack_command() {
  return {
      "pack",
      "DATASET STORE",
      "Check, plan, resample and shard a Decathlon or nnU-Net folder",
      "mpirun -n 8 voxtrain pack Task04_Hippocampus data/hippocampus",
      {{"skip-bad", "", "leave out bad cases, and record them in the store"},
       {"shard-size", "SIZE", "before compression, such as 512M (about 32 shards, of 4M to 1G)"},
       {"spacing", "ZxYxX", "in millimetres, instead of the planned spacing"}},
      run};
}

}  // namespace voxtrain
