#include "../review.hpp"

namespace voxtrain {

Review Review::of(tasks::Segmentation /*task*/, const Scores& scores) {
  constexpr std::size_t most_label_columns = 8;
  const std::size_t labels = scores.labels.size();
  const std::size_t columns = labels > 1 && labels <= most_label_columns ? labels : 0;
  Review review{.titles = {{.text = "Dice"}, {.text = "Expected"}},
                .score_title = "Dice",
                .why_suspect = "expects a Dice of 0.8 or more, and scores 0.25 less"};
  for (std::size_t label = 0; label < columns; ++label)
    review.titles.push_back({scores.labels[label].name});
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    const double dice = scores.case_mean(Scores::dice, row);
    const double expected = row < scores.confidence.size() ? scores.confidence[row] : no_score;
    Line& line = review.lines.emplace_back(Line{
        dice, {show({dice}, 3), show({expected}, 3)}, expected >= 0.8 && dice <= expected - 0.25});
    for (std::size_t label = 0; label < columns; ++label)
      line.cells.push_back(show({scores.at(Scores::dice, row, label)}, 3));
  }
  return review;
}

Review Review::of(tasks::Classification /*task*/, const Scores& scores) {
  constexpr const char* title = "Probability of the reference";
  Review review{.titles = {{.text = "Reference"}, {.text = "Predicted"}, {.text = title}},
                .score_title = title,
                .why_suspect = "gives another class a probability of 0.9 or more"};
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    const std::span<const double> own = scores.of_case(Scores::predicted, row);
    const std::size_t truth = scores.class_by(Scores::truth, row);
    const std::size_t answer = scores.class_by(Scores::predicted, row);
    review.lines.push_back(
        {own[truth],
         {scores.labels[truth].name, scores.labels[answer].name, fixed(own[truth], 3)},
         answer != truth && own[answer] >= 0.9F,
         answer != truth});
  }
  return review;
}

Review Review::of(tasks::Findings /*task*/, const Scores& scores) {
  constexpr const char* title = "Least probability of a reference";
  Review review{
      .titles = {{.text = "Missed"}, {.text = "Found in error"}, {.text = title}},
      .score_title = title,
      .why_suspect = "gets a finding wrong, and gives its reference a probability of 0.05 or less"};
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    Line line{no_score};
    std::array<std::vector<std::string>, 2> wrong;  // by whether it was found
    for (std::size_t label = 0; label < scores.labels.size(); ++label) {
      if (!scores.knows(row, label)) continue;
      const bool is_there = scores.at(Scores::truth, row, label) > 0;
      const auto probability = static_cast<float>(scores.at(Scores::predicted, row, label));
      const double right = is_there ? probability : 1 - probability;
      line.score = std::fmin(line.score, right);
      if (is_there == (scores.at(Scores::found, row, label) > 0)) continue;
      wrong[is_there ? 0 : 1].push_back(scores.labels[label].name);
      line.is_wrong = true;
      line.is_suspect = line.is_suspect || right <= 0.05;
    }
    line.cells = {some_of(wrong[0], 4), some_of(wrong[1], 4), show({line.score}, 3)};
    review.lines.push_back(line);
  }
  return review;
}

Review Review::of(tasks::Regression /*task*/, const Scores& scores) {
  constexpr std::size_t most_label_columns = 6;
  const std::size_t columns = std::min(scores.labels.size(), most_label_columns);
  Review review{.titles = {{.text = "Largest error", .below = "in mean absolute errors"}},
                .score_title = "Largest error, in mean absolute errors",
                .why_suspect = "is off by over five times its mean absolute error"};
  for (std::size_t label = 0; label < columns; ++label)
    review.titles.push_back({scores.labels[label].name, "predicted / reference"});
  const std::vector<double> usual =
      ranker_for(scores, scores)(scores.caveats.once_each(scores.cases.size()));
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    Line line{no_score, {""}};
    for (std::size_t label = 0; label < scores.labels.size(); ++label) {
      const auto predicted = static_cast<float>(scores.at(Scores::predicted, row, label));
      const auto truth = static_cast<float>(scores.at(Scores::truth, row, label));
      line.score = std::fmax(line.score, std::abs(predicted - truth) / usual[label]);
      if (label < columns)
        line.cells.push_back(concat(predicted, " / ", std::isnan(truth) ? "none" : concat(truth)));
    }
    line.cells.front() = show({line.score}, 1);
    line.is_suspect = line.score > 5;
    review.lines.push_back(line);
  }
  return review;
}

Review Review::of(tasks::Restoration /*task*/, const Scores& scores) {
  Review review{
      .titles = {{.text = "Error"}}, .score_title = "Restoration error", .why_suspect = ""};
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    const double error = scores.case_mean(Scores::predicted, row);
    review.lines.push_back({error, {show({error}, 3)}});
  }
  return review;
}

}  // namespace voxtrain
