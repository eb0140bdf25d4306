#include "command.hpp"
#include "voxtrain/report/page.hpp"

namespace voxtrain {
namespace {

Outcome run_report(const Arguments& arguments, Cluster& cluster) {
  const RunFolder folder{arguments.operands()[0]};
  cluster.on_root([&] {
    require(std::filesystem::exists(folder.results()), folder.path.string(),
            ": has no results.h5; give a run folder, once it has trained for half a minute");
    write_atomically(folder.report(), report_page(folder.name(), read_results(folder.results())));
  });
  return {folder.report().string() + '\n'};
}

}  // namespace

Command report_command() {
  return {"report",
          "RUN",
          "Write RUN/report.html, also while the run goes on",
          "voxtrain report results/hippocampus",
          {},
          run_report};
}

}  // namespace voxtrain
