#include "voxtrain/api/pack.hpp"

#include "command.hpp"
#include "reading_options.hpp"

namespace voxtrain {
namespace {

Outcome run_pack(const Arguments& arguments, api::Session& session) {
  const std::vector<std::string>& operands = arguments.operands();
  DatasetOptions dataset{operands.front(), arguments.text("dataset-json").value_or(""),
                         channel_names_from(arguments), arguments.flag("unlabelled")};
  if (operands.size() > 2) dataset.others.assign(operands.begin() + 1, operands.end() - 1);
  const PackOptions options{.dataset = dataset,
                            .store = operands.back(),
                            .skip_bad = arguments.flag("skip-bad"),
                            .scrutiny = scrutiny_from(arguments),
                            .reading = reading_from(arguments, arguments.flag("resample"),
                                                    arguments.flag("trust-indices")),
                            .shard_bytes = arguments.bytes("shard-size"),
                            .spacing = arguments.spacing("spacing")};
  const bool adds = arguments.flag("add");
  const auto removed = arguments.text("remove");
  const auto parent = arguments.text("plan-from");
  require<UsageError>(removed || operands.size() >= 2,
                      "usage: voxtrain pack DATASET... STORE [OPTIONS]");
  require<UsageError>(!adds || !removed, "give --add or --remove, one after the other");
  require<UsageError>(!(adds || removed) || !(options.spacing || parent),
                      adds ? "--add" : "--remove", " keeps the store's spacing; leave out ",
                      parent ? "--plan-from" : "--spacing");
  if (removed) return {describe(api::remove_cases(session, options, *removed))};
  return {describe(adds ? api::add_cases(session, options) : api::pack(session, options, parent))};
}

}  // namespace

Command pack_command() {
  return {"pack",
          "DATASET... STORE",
          "Check, plan, resample and shard Decathlon or nnU-Net folders, or manifests",
          "mpirun -n 8 voxtrain pack Task04_Hippocampus data/hippocampus",
          Options{{"add", "",
                   "take new and corrected cases into a finished store, whose plan and folds stay"},
                  {"remove", "CASES",
                   "take these out of a store, with commas between; DATASET is not needed"},
                  {"plan-from", "RUN", "take a model's spacing and intensities, to fine-tune it"},
                  {"skip-bad", "", "leave out bad cases, and record them in the store"},
                  {"unlabelled", "",
                   "take only the images, for train --pretrain; any folder of scans will do"},
                  strict_option,
                  allow_option,
                  resample_option,
                  trust_indices_option,
                  column_option,
                  {"channel-names", "NAMES", "such as CT,PET; a name chooses its normalisation"},
                  {"dataset-json", "FILE",
                   "the names of a manifest's channels, labels, regions and structures"},
                  {"shard-size", "SIZE",
                   "before compression, such as 512M (about 32 shards, of 4M to 1G)"},
                  {"spacing", "ZxYxX", "in millimetres, instead of the planned spacing"}} +
              reading_options(),
          run_pack,
          1};
}

}  // namespace voxtrain
