#include "voxtrain/scores/scores.hpp"

#include <iomanip>

#include <algorithm>
#include "voxtrain/base/text.hpp"
#include "voxtrain/scores/breakdown.hpp"
#include "voxtrain/scores/lesion_scores.hpp"

namespace voxtrain {
namespace {

/// Empty where there is no such column.
std::string text_cell(const TextColumn& column, const auto& text) {
  return column.width > 0 ? concat(std::setw(column.width), text) : "";
}

std::string text_table_of(const Scores& scores, const Summary& summary) {
  const ScoreForm& form = scores.form();
  const TextColumn keys{"label", scores.are_of_masks() ? 5 : 0};
  const auto confusion = scores.are(ScoreForm::Shape::classes)
                             ? confusion_of(scores)
                             : std::vector<std::vector<std::int64_t>>();
  std::vector<Tally> tallies;
  std::ranges::copy_if(form.tallies, std::back_inserter(tallies), [&](const Tally& tally) {
    std::int64_t count = 0;
    for (std::size_t i = 0; tally.is_rare && i < scores.labels.size(); ++i)
      count += count_of(tally, scores, i);
    return !tally.is_rare || count > 0;
  });
  std::string text = text_cell(keys, keys.heading);
  for (const Formula& metric : form.metrics)
    text += text_cell(metric.column,
                      trimmed(concat(metric.column.heading, ' ', scores.own(metric.units))));
  for (const Tally& tally : tallies) text += text_cell(tally.column, tally.column.heading);
  text += confusion.empty() ? "\n" : "  class: cases predicted as each\n";

  for (std::size_t i = 0; i < scores.labels.size(); ++i) {
    const Scores::Label& label = scores.labels[i];
    text += text_cell(keys, label.key);
    for (const Summary::Line& line : summary.metrics)
      text += text_cell(line.metric.column, show({line.by_label[i].value}, line.metric.decimals));
    for (const Tally& tally : tallies) text += text_cell(tally.column, count_of(tally, scores, i));
    text += concat(label.name.empty() && scores.are_of_masks() ? "" : "  ", label.name,
                   confusion.empty() ? "" : ": " + join(confusion[i], " "), '\n');
  }
  return text;
}

std::string lesion_table_of(const Scores& scores) {
  if (scores.lesion_labels.empty()) return "";
  std::string text = "label  lesions  found  false  sensitivity  precision      F1  false a case\n";
  for (const LesionLine& line : lesion_lines(scores)) {
    const Scores::Label& label = scores.labels[line.label];
    text += concat(std::setw(5), line.size.empty() ? label.key : "", std::setw(9), line.lesions,
                   std::setw(7), line.found, std::setw(7), line.false_lesions);
    for (std::size_t i = 0; const int width : {13, 11, 8, 14}) {
      text += concat(std::setw(width), show({line.scores[i].value}, lesion_metrics[i].decimals));
      ++i;
    }
    text += line.size.empty() ? concat(label.name.empty() ? "" : "  ", label.name, '\n')
                              : concat("    ", line.size, '\n');
  }
  return text + '\n';
}

std::string sentence_of(const ScoreForm& form, const Summary& summary) {
  std::string text = concat(form.headline.title, ' ', show(summary.metrics.front().overall, 4));
  for (const auto* lines : {&summary.metrics, &summary.whole_metrics}) {
    for (const Summary::Line& line : *lines) {
      if (line.metric.key == form.runner_up)
        text += concat(", ", line.metric.key, ' ', show(line.overall, 4));
    }
  }
  return text;
}

}  // namespace

std::string show(const Estimate& estimate, int decimals) {
  if (std::isnan(estimate.value)) return "none";
  return fixed(estimate.value, decimals) +
         (std::isnan(estimate.low) ? ""
                                   : concat(" (", fixed(estimate.low, decimals), " to ",
                                            fixed(estimate.high, decimals), ')'));
}

std::string describe_groups(const Scores& scores) {
  const std::optional<Scores> groups = by_group(scores);
  if (!groups) return {};
  return concat(sentence_of(scores.form(), summary_of(*groups)), " over ",
                counted(std::ssize(scores.counted_groups()), "group"));
}

std::string describe(const Scores& scores) {
  std::string text;
  for (const std::string& line : scores.caveats.lines()) text += concat("note: ", line, '\n');
  if (const std::string line = describe_groups(scores); !line.empty())
    text += concat("by group: ", line, '\n');
  const auto table_of = [](const Scores& some) {
    const Summary summary = summary_of(some);
    return concat(lesion_table_of(some), text_table_of(some, summary),
                  sentence_of(some.form(), summary), " over ", counted(counted_cases(some), "case"),
                  '\n');
  };
  const std::vector<Cohort> cohorts = shown_cohorts(scores);
  for (const Cohort& cohort : cohorts)
    text += concat(cohort.title(), '\n', table_of(cohort.scores), '\n');
  return concat(text, cohorts.empty() ? "" : "all cases\n", table_of(scores));
}

}  // namespace voxtrain
