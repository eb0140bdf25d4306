#include "voxtrain/api/export.hpp"
#include "command.hpp"
#include "post_options.hpp"

namespace voxtrain {
namespace {

const char* axes_remark(const DataPlan& plan, AxisOrder order) {
  if (order == AxisOrder::xyz)
    return "those sizes are z, y, x; its input, image_xyz, is x, y, z, as in nibabel and MONAI\n";
  return plan.are_pictures ? ""
                           : "its axes are z, y, x: the reverse of nibabel's and MONAI's, after "
                             "turning to RAS; --axes xyz gives theirs\n";
}

Outcome run_export(const Arguments& arguments, api::Session& session) {
  const auto network = arguments.text("network");
  require<UsageError>(
      arguments.operands().size() == (network ? 1U : 2U),
      "usage: voxtrain export RUN OUTPUT [OPTIONS], or voxtrain export RUN --network NET.json");
  const api::ExportOptions options{
      .runs = arguments.operands()[0],
      .output = network.value_or(arguments.operands().back()),
      .is_bundle = arguments.flag("bundle"),
      .is_network = network.has_value(),
      .order = arguments.choice("axes", {"zyx", "xyz"}) == "xyz" ? AxisOrder::xyz : AxisOrder::zyx,
      .takes_best = arguments.flag("best"),
      .overwrite = arguments.flag("overwrite"),
      .scrutiny = scrutiny_from(arguments, false),
      .post = post_choices_from(arguments)};
  return {session.cluster.from_root([&] {
    const DataPlan plan = api::export_models(options);
    if (network) return concat("wrote ", *network, " and its weights, for train --model\n");
    if (options.is_bundle)
      return concat("wrote ", options.output.string(), ": its docs/README.md says how to run it\n");
    return concat("wrote ", options.output.string(), ": it takes scans at ", show(plan.spacing),
                  ", and was trained on ", show(plan.network.patch),
                  " voxels; its metadata say how to prepare them\n",
                  axes_remark(plan, options.order));
  })};
}

}  // namespace

Command export_command() {
  return {
      "export",
      "RUN OUTPUT",
      "Write a run, or an ensemble, as FILE.onnx or as a MONAI bundle",
      "voxtrain export results/hippocampus hippocampus.onnx",
      Options{{"bundle", "", "make OUTPUT a MONAI bundle, which goes from scans to masks"},
              {"network", "NET.json", "instead of OUTPUT, write its nodes and weights for --model"},
              {"axes", "ORDER", "of the ONNX file: zyx, or xyz as in nibabel and MONAI (zyx)"},
              best_option,
              allow_option,
              overwrite_option} +
          post_options(),
      run_export,
      1};
}

}  // namespace voxtrain
