#include "command.hpp"
#include "voxtrain/report/page.hpp"
#include "voxtrain/run/folds_folder.hpp"

namespace voxtrain {
namespace {

Outcome run_report(const Arguments& arguments, api::Session& session) {
  const RunFolder folder{arguments.operands()[0]};
  const Scrutiny scrutiny = scrutiny_from(arguments, false);
  session.cluster.on_root([&] {
    if (is_folder_of_runs(folder.path)) {
      const std::vector<FinishedRun> runs = read_folds(runs_named(folder.path.string(), scrutiny));
      return write_atomically(folder.report(),
                              report_page(folder.name(), pooled_results(runs), runs));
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
