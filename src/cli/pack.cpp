#include "voxtrain/ingest/pack.hpp"

#include "command.hpp"
#include "reading_options.hpp"

namespace voxtrain {
namespace {

Outcome run_pack(const Arguments& arguments, Cluster& cluster) {
  const DatasetOptions dataset{arguments.operands()[0], arguments.text("dataset-json").value_or(""),
                               channel_names_from(arguments), arguments.flag("unlabelled")};
  const PackOptions options{.dataset = dataset,
                            .store = arguments.operands()[1],
                            .skip_bad = arguments.flag("skip-bad"),
                            .is_strict = arguments.flag("strict"),
                            .reading = reading_from(arguments, arguments.flag("resample"),
                                                    arguments.flag("trust-indices")),
                            .shard_bytes = arguments.bytes("shard-size"),
                            .spacing = arguments.spacing("spacing")};
  const bool adds = arguments.flag("add");
  require<UsageError>(!adds || !options.spacing,
                      "--add keeps the store's spacing; leave out --spacing");
  return {describe(adds ? add_cases(cluster, options) : pack(cluster, options))};
}

}  // namespace

Command pack_command() {
  return {
      "pack",
      "DATASET STORE",
      "Check, plan, resample and shard a Decathlon or nnU-Net folder, or a manifest",
      "mpirun -n 8 voxtrain pack Task04_Hippocampus data/hippocampus",
      Options{
          {"add", "", "add the dataset's new cases to a finished store, whose plan and folds stay"},
          {"skip-bad", "", "leave out bad cases, and record them in the store"},
          {"unlabelled", "",
           "take only the images, for train --pretrain; any folder of scans will do"},
          strict_option,
          resample_option,
          trust_indices_option,
          {"channel-names", "NAMES", "such as CT,PET; a name chooses its normalisation"},
          {"dataset-json", "FILE",
           "the names of a manifest's channels, labels, regions and structures"},
          {"shard-size", "SIZE", "before compression, such as 512M (about 32 shards, of 4M to 1G)"},
          {"spacing", "ZxYxX", "in millimetres, instead of the planned spacing"}} +
          reading_options(),
      run_pack};
}

}  // namespace voxtrain
