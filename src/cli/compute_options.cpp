#include "compute_options.hpp"

namespace voxtrain {

Options compute_options() {
  return {{"device", "NAME", "auto, cpu or cuda"},
          {"precision", "NAME", "auto, bf16 or fp32; auto is bf16 where the hardware has it"},
          {"threads", "N", "for each rank (its share of the node's cores)"},
          {"deterministic", "", "on a GPU, use only engines that repeat bit for bit, untimed"},
          {"no-capture", "", "on a GPU, launch each kernel instead of replaying a CUDA graph"},
          {"engine-cache", "FILE",
           "that keeps cuDNN's fastest engines, or none (in ~/.cache/voxtrain)"},
          {"share-gpu", "", "let a node's ranks share a GPU; only for checking NCCL on one card"}};
}

Options network_options() {
  return {{"patch-size", "ZxYxX", "instead of the planned patch, such as 40x56x40 or 256x256"},
          {"channels", "LIST", "a width for each stage, such as 32,64,128,256"},
          {"model", "NAME",
           "unet, resunet or unet2d for masks, resnet for whole scans, or a NET.json (unet, or "
           "resnet)"}};
}

std::optional<int> split_from(const Arguments& arguments) {
  const std::string text = lower_case(arguments.text("split").value_or("auto"));
  if (text == "auto") return std::nullopt;
  const std::int64_t parts = parse_integer(text).value_or(0);
  if (parts < 1 || parts > most_parts)
    arguments.reject("split", concat("auto, or from 1 to ", most_parts, " ranks"));
  return static_cast<int>(parts);
}

Path network_file_from(const Arguments& arguments) {
  const std::string text = arguments.text("model").value_or("");
  return lower_case(text).ends_with(".json") ? text : "";
}

NetworkOverrides network_overrides(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const ArchitectureTraits& known : architectures) names.emplace_back(known.name);
  names.emplace_back("unet2d");
  names.emplace_back("NET.json");
  const auto model =
      network_file_from(arguments).empty() ? arguments.choice("model", names) : std::nullopt;
  const bool is_flat = model == "unet2d";
  return {arguments.extent("patch-size"), arguments.counts("channels"),
          is_flat ? Architecture::unet : architecture_named(model.value_or("")), is_flat};
}

api::ComputeOptions compute_from(const Arguments& arguments) {
  api::ComputeOptions options{.threads = arguments.count("threads"),
                              .is_deterministic = arguments.flag("deterministic"),
                              .captures = !arguments.flag("no-capture"),
                              .engine_cache = arguments.text("engine-cache"),
                              .shares_gpu = arguments.flag("share-gpu")};
  if (options.engine_cache == "none") options.engine_cache = Path();
  if (const auto name = arguments.choice("device", {"auto", "cpu", "cuda"}); name && name != "auto")
    options.device = name == "cpu" ? api::DeviceKind::cpu : api::DeviceKind::cuda;
  if (const auto name = arguments.choice("precision", {"auto", "bf16", "fp32"});
      name && name != "auto")
    options.precision = name == "bf16" ? DType::bf16 : DType::f32;
  return options;
}

Options load_options() {
  return {{"load", "HOW", "auto, resident or streamed"},
          {"cache-size", "SIZE",
           "of each rank's cache in memory when streaming (a quarter of what is free)"},
          {"cache-dir", "DIR", "also cache on this node-local disk, which a node's ranks share"},
          {"cache-dir-size", "SIZE", "the most to keep there (up to half of what is free)"},
          {"loader-threads", "N", "for each rank (by the device, and where the store is)"}};
}

LoadOptions load_options_from(const Arguments& arguments) {
  const std::string how =
      arguments.choice("load", {"auto", "resident", "streamed"}).value_or("auto");
  LoadOptions options{
      .caches = {arguments.text("cache-size") == "0" ? 0 : arguments.bytes("cache-size"),
                 arguments.text("cache-dir").value_or(""), arguments.bytes("cache-dir-size")}};
  if (how != "auto") options.loading = how == "resident" ? Loading::resident : Loading::streamed;
  require<UsageError>(!options.caches.folder_bytes || !options.caches.folder.empty(),
                      "--cache-dir-size needs --cache-dir; give both");
  return options;
}

std::optional<int> loader_threads_from(const Arguments& arguments) {
  return arguments.integer("loader-threads", 1, 64);
}

}  // namespace voxtrain
