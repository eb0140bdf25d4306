#include "compute.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/infer/folders.hpp"
#include "voxtrain/train/run_files.hpp"

namespace voxtrain {
namespace {

Outcome run(const Arguments& arguments, Cluster& cluster) {
  catch_stop_signals();
  const Path run_path = arguments.operands()[0];
  PredictOptions options{.input = arguments.operands()[1],
                         .output = arguments.operands()[2],
                         .overwrite = arguments.flag("overwrite")};
  const auto axes = arguments.axes("mirror-axes");
  const bool mirror = arguments.flag("mirror");

  const Model model = cluster.together([&] { return read_model(run_path); });
  options.mirror = axes.value_or(mirror ? model.plan.mirror_axes : AxisSet{});
  if (mirror && !axes && options.mirror == AxisSet{})
    warn(
        "the model was trained without mirroring, so --mirror does nothing; --mirror-axes forces "
        "it");
  if (arguments.flag("held-out"))
    options.cases = cluster.together(
        [&] { return read_results(RunFolder{run_path}.results()).validation_cases; });
  const Compute compute = choose_compute(arguments, cluster);
  options.precision = compute.precision;

  const auto [written, kept, left] = predict_folder(cluster, *compute.device, model, options);
  const std::string report =
      concat("predicted ", counted(written, "case"), " into ", options.output.string(),
             kept > 0 ? concat(", and kept ", kept, " from before") : "", '\n');
  if (left == 0) return {report};
  return {concat(report, "paused on a signal with ", left,
                 " left; run the same command again to go on\n"),
          ExitStatus::paused};
}

}  // namespace

Command predict_command() {
  const Options options{
      {"mirror", "", "average over flips along the axes that training mirrored"},
      {"mirror-axes", "AXES", "or along these: some of lr,ap,si, or all, or none"},
      {"held-out", "", "only the cases that the run did not train on"},
      {"overwrite", "", "replace masks in OUTPUT that came from elsewhere"}};
  return {"predict",
          "RUN INPUT OUTPUT",
          "Write a mask for a scan, or for each in a folder, on its own grid",
          "mpirun -n 4 voxtrain predict results/hippocampus imagesTs masks",
          options + compute_options(),
          run};
}

}  // namespace voxtrain
