#include <limits>

#include "command.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/pack/phantoms.hpp"

namespace voxtrain {
namespace {

Outcome run_synth(const Arguments& arguments, api::Session& session) {
  PhantomOptions options{.folder = arguments.operands()[0]};
  options.cases = arguments.count("cases").value_or(options.cases);
  options.organs = static_cast<int>(arguments.integer("organs", 2, max_classes - 1).value_or(0));
  options.look_alikes = static_cast<int>(arguments.integer("look-alikes", 1, 100).value_or(0));
  require<UsageError>(options.organs == 0 || options.look_alikes == 0,
                      "give --organs or --look-alikes, not both");
  options.size =
      arguments.extent("size").value_or(options.organs > 0 ? Extent{128, 192, 192} : options.size);
  options.channels = static_cast<int>(arguments.integer("channels", 1, 64).value_or(1));
  options.seed = arguments.integer("seed", 0, std::numeric_limits<std::int64_t>::max()).value_or(0);
  if (std::ranges::min(options.size) < 8 || std::ranges::max(options.size) > 1500)
    arguments.reject("size", "sides from 8 to 1500");
  write_phantoms(session.cluster, options);
  return {concat("wrote ", counted(options.cases, "case"), " of ", show(options.size),
                 " voxels to ", options.folder.string(), '\n')};
}

}  // namespace

Command synth_command() {
  return {"synth",
          "DIR",
          "Write a labelled phantom dataset of any size",
          "voxtrain synth data/phantoms --cases 100 --size 64x96x96",
          {{"cases", "N", "how many (40)"},
           {"size", "ZxYxX", "in voxels (48, or 128x192x192 with --organs)"},
           {"organs", "N", "a body with so many, of very unequal sizes (one organ and its lesion)"},
           {"look-alikes", "N", "or one lopsided organ, among so many that face other ways"},
           {"channels", "N", "of each scan (1)"},
           {"seed", "N", "(0)"}},
          run_synth};
}

}  // namespace voxtrain
