#include <set>

#include "../evaluate.hpp"
#include "../stamps.hpp"
#include "voxtrain/base/table.hpp"

namespace voxtrain {

Path class_table_in(const Path& predictions) {
  if (is_manifest(predictions)) return predictions;
  const Path inside = predictions / class_table_name;
  return std::filesystem::exists(inside) ? inside : Path();
}

ClassScores evaluate_classes(const Path& file, const Labelling& labelling,
                             const EvaluateOptions& options) {
  const Table table = read_predictions(file);
  ClassScores scores;
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    if (!table.header[column].starts_with("p_")) continue;
    columns.push_back(column);
    scores.classes.push_back(table.titles[column].substr(2));
  }
  require(columns.size() >= 2 && !table.rows.empty(), file.string(),
          ": needs a row for each case, and a column p_NAME for each class; give what `voxtrain "
          "predict` wrote");
  for (std::size_t i = 0; i < table.rows.size(); ++i) {
    scores.cases.push_back(from_csv_text(table.rows[i][table.column("case")]));
    for (const std::size_t column : columns) {
      const double probability = parse_number(table.rows[i][column]).value_or(-1);
      require(probability >= 0 && probability <= 1.001, file.string(), ": line ", table.lines[i],
              " has a probability that is not from 0 to 1; correct it");
      scores.probabilities.push_back(static_cast<float>(probability));
    }
  }
  scores.caveats.trained_on = trained_rows(file, scores.cases, scores.probabilities);
  std::set<std::string> guesses;
  const std::vector<CaseFiles> references = pair_up(scores.cases, options);
  scores.caveats.groups = groups_of(references);
  for (const CaseFiles& files : references) {
    auto found = std::ranges::find(scores.classes, class_named_by(files.class_name, labelling));
    const std::int64_t number = parse_integer(files.class_name).value_or(-1);
    if (found == scores.classes.end() && labelling.labels.empty() &&
        !parse_number(scores.classes.front()) && number >= 0 &&
        number < std::ssize(scores.classes)) {
      found = scores.classes.begin() + number;
      guesses.insert(concat(number, " for ", *found));
    }
    require(found != scores.classes.end(), options.references.string(), ": the class of ",
            files.name, " is \"", files.class_name, "\", and the model's are ",
            join(scores.classes, ", "),
            "; give a manifest with those in a column named class, or name its numbers with "
            "--dataset-json");
    scores.truth.push_back(static_cast<std::int32_t>(found - scores.classes.begin()));
  }
  if (!guesses.empty())
    heed({doubt_about(options.references, Doubt::labels,
                      "has numbers for classes, and they are taken as ", join(guesses, ", "),
                      "; give the --dataset-json that `pack` had")},
         options.scrutiny, options.references);
  return scores;
}

}  // namespace voxtrain
