#include "command.hpp"
#include "voxtrain/infer/folders.hpp"
#include "voxtrain/infer/scores_json.hpp"

namespace voxtrain {
namespace {

Outcome run(const Arguments& arguments, Cluster& cluster) {
  const bool as_json = arguments.flag("json");
  const Scores scores = evaluate_folders(cluster, arguments.operands()[0], arguments.operands()[1],
                                         arguments.flag("skip-missing"));
  return {as_json ? json_text(json_of(scores)) : scores.describe()};
}

}  // namespace

Command evaluate_command() {
  return {"evaluate",
          "PREDICTIONS REFERENCES",
          "Score a folder of masks against another, by Dice",
          "voxtrain evaluate masks labelsTs --json",
          {{"skip-missing", "", "leave out references that have no prediction"}, json_option},
          run};
}

}  // namespace voxtrain
