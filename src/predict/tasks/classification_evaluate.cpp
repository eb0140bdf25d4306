#include <set>

#include "../stamps.hpp"
#include "evaluations.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dataset/classes.hpp"
#include "voxtrain/scores/answer_scores.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {

Scores evaluate_classes(const Path& file, const Labelling& labelling,
                        const EvaluateOptions& options) {
  const Table table = read_predictions(file);
  std::vector<std::string> classes;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    if (!table.header[column].starts_with("p_")) continue;
    columns.push_back(column);
    classes.push_back(table.titles[column].substr(2));
  }
  require(columns.size() >= 2 && !table.rows.empty(), file.string(),
          ": needs a row for each case, and a column p_NAME for each class; give what `voxtrain "
          "predict` wrote");
  std::vector<std::string> cases;
  std::vector<float> probabilities;
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    cases.push_back(from_csv_text(table.rows[i][table.column("case")]));
    for (const std::size_t column : columns) {
      const double probability = parse_number(table.rows[i][column]).value_or(-1);
      require(probability >= 0 && probability <= 1.001, file.string(), ": line ", table.lines[i],
              " has a probability that is not from 0 to 1; correct it");
      probabilities.push_back(static_cast<float>(probability));
    }
  }
  Scores scores = answer_scores(tasks::Classification(), std::move(cases), classes, probabilities);
  scores.caveats.trained_on = trained_rows(file, scores.cases, probabilities);
  std::set<std::string> guesses;
  const std::vector<CaseFiles> references = pair_up(scores.cases, options);
  scores.caveats.groups = groups_of(references);
  for (const CaseFiles& files : references) {
    auto found = std::ranges::find(classes, class_named_by(files.class_name, labelling));
    const std::int64_t number = parse_integer(files.class_name).value_or(-1);
    if (found == classes.end() && labelling.labels.empty() && !parse_number(classes.front()) &&
        number >= 0 && number < std::ssize(classes)) {
      found = classes.begin() + number;
      guesses.insert(concat(number, " for ", *found));
    }
    require(found != classes.end(), options.references.string(), ": the class of ", files.name,
            " is \"", files.class_name, "\", and the model's are ", join(classes, ", "),
            "; give a manifest with those in a column named class, or name its numbers with "
            "--dataset-json");
    add_true_class(scores, found - classes.begin());
  }
  if (!guesses.empty())
    heed({doubt_about(options.references, Doubt::labels,
                      "has numbers for classes, and they are taken as ", join(guesses, ", "),
                      "; give the --dataset-json that `pack` had")},
         options.scrutiny, options.references);
  return scores;
}

}  // namespace voxtrain
