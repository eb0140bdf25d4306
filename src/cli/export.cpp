#include "command.hpp"
#include "voxtrain/model/onnx.hpp"

namespace voxtrain {
namespace {

Outcome run_export(const Arguments& arguments, Cluster& cluster) {
  const Path file = arguments.operands()[1];
  const bool overwrite = arguments.flag("overwrite");
  require<UsageError>(lower_case(file.extension().string()) == ".onnx", file.string(),
                      ": give a name that ends in .onnx");
  return {cluster.from_root([&] {
    const Model model = read_model(arguments.operands()[0]);
    const std::string bytes = onnx_bytes(model);
    if (std::filesystem::exists(file) && read_text(file) != bytes)
      check_replaceable(file, overwrite);
    if (file.has_parent_path()) make_folder(file.parent_path());
    write_atomically(file, bytes);
    return concat("wrote ", file.string(), ": it takes scans at ", show(model.plan.spacing),
                  ", and was trained on ", show(model.plan.network.patch),
                  " voxels; its metadata say how to prepare them\n");
  })};
}

}  // namespace

Command export_command() {
  return {"export",
          "RUN FILE.onnx",
          "Write the network as ONNX, with what is needed to prepare its input",
          "voxtrain export results/hippocampus hippocampus.onnx",
          {overwrite_option},
          run_export};
}

}  // namespace voxtrain
