#include "command.hpp"
#include "folds.hpp"
#include "folds_folder.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/report/page.hpp"

namespace voxtrain {
namespace {

Outcome run_report(const Arguments& arguments, Cluster& cluster) {
  const RunFolder folder{arguments.operands()[0]};
  const Scrutiny scrutiny = scrutiny_from(arguments, false);
  cluster.on_root([&] {
    if (is_folder_of_runs(folder.path)) {
      write_pooled_report(folder.path, read_folds(runs_named(folder.path.string(), scrutiny)));
      return;
    }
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
          "Write RUN/report.html, also while the run goes on; or one for a folder of folds",
          "voxtrain report results/hippocampus",
          {allow_option},
          run_report};
}

}  // namespace voxtrain
