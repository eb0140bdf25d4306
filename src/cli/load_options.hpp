// The options that say how a store is read.
#pragma once

#include "command.hpp"
#include "voxtrain/store/case_source.hpp"

namespace voxtrain {

inline Options load_options() {
  return {{"load", "HOW", "auto, resident or streamed"},
          {"cache-size", "SIZE",
           "of each rank's cache in memory when streaming (a quarter of what is free)"},
          {"cache-dir", "DIR", "also cache on this node-local disk, which a node's ranks share"},
          {"cache-dir-size", "SIZE", "the most to keep there (up to half of what is free)"},
          {"loader-threads", "N", "for each rank (by the device, and where the store is)"}};
}

inline LoadOptions load_options_from(const Arguments& arguments) {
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

inline std::optional<int> loader_threads_from(const Arguments& arguments) {
  return arguments.integer("loader-threads", 1, 64);
}

}  // namespace voxtrain
