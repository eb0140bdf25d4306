#include <iomanip>

#include "compute_options.hpp"
#include "step_options.hpp"
#include "voxtrain/benchmark/floor.hpp"
#include "voxtrain/net/splitting.hpp"

namespace voxtrain {
namespace {

Outcome model(const Arguments& arguments, api::Session& /*session*/) {
  StepSpec spec = step_spec(arguments, 1);
  spec.precision = DType::bf16;
  if (const auto parts = split_from(arguments)) {
    choose_parts(spec.network, *parts, parts, 1, {});
    spec.split =
        split_of(spec.network, *parts, *parts / 2);  // which has both neighbours, if any does
  }
  spec.micro_batch = spec.global_batch;
  const StepTiming floor =
      gpu_floor(spec, {.bytes_per_second = 1e9 * arguments.positive("bandwidth").value_or(3350),
                       .flops = 1e12 * arguments.positive("tflops").value_or(989)});
  spec.ranks = arguments.count("ranks");
  const double sent = sent_bytes(spec);
  if (arguments.flag("json")) {
    return {json_text({{"seconds", floor.seconds},
                       {"batch_size", spec.global_batch},
                       {"split", spec.split.parts},
                       {"sent_bytes", sent},
                       {"network", json_of(spec.network)},
                       {"operations", operations_of(floor)}})};
  }
  std::string table = "       ms       GB    GFLOP  operation\n";
  for (const OpCost& cost : floor.costs) {
    table += concat(std::setw(9), fixed(1e3 * cost.seconds, 2), std::setw(9),
                    fixed(cost.bytes / 1e9, 2), std::setw(9),
                    cost.flops > 0 ? fixed(cost.flops / 1e9, 0) : "", "  ", cost.name, '\n');
  }
  if (spec.ranks)
    table += concat("each of ", counted(*spec.ranks, "rank"), " also sends ", fixed(sent / 1e6, 1),
                    " MB of gradients and weights\n");
  return {concat(table, show(spec.network), ", batch ", spec.global_batch, ", bf16: at least ",
                 fixed(1e3 * floor.seconds, 2), " ms a step. This is a model; nothing ran.\n")};
}

}  // namespace

Command bench_floor_command() {
  const Options options{{"bandwidth", "GB/S", "of the GPU's memory (3350, an H100 SXM's)"},
                        {"tflops", "N", "of its tensor cores in dense bf16 (989, likewise)"},
                        {"ranks", "N", "also count the bytes that each of so many sends"}};
  return {"bench floor",
          "",
          "Work out the least time that a step could take on a GPU",
          "voxtrain bench floor --patch-size 128 --bandwidth 2039 --tflops 312",
          options + step_options(),
          model};
}

}  // namespace voxtrain
