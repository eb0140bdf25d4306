#include "voxtrain/report/page.hpp"

#include "charts.hpp"
#include "colours.hpp"
#include "sections.hpp"

namespace voxtrain {
namespace {

PageData lead_of(const Scores& scores, bool is_final) {
  return {{"is_final", is_final},
          {"metric", headline_metric(scores.task).title},
          {"score", show({headline(scores)}, 4)},
          {"cases", counted(counted_cases(scores), "held-out case")},
          {"by_group", describe_groups(scores)},
          {"caveats", scores.caveats.lines()}};
}

PageData training_of(const Results& results) {
  const History& history = results.history;
  const double seconds = history.empty() ? 0 : history.back().seconds;
  const double fraction = results.settings.length.fraction(std::ssize(history), seconds);
  return {{"network", show(results.settings.network)},
          {"steps", counted(std::ssize(history), "step")},
          {"time", show_seconds(seconds)},
          {"is_partial", fraction < 1},
          {"percent", fixed(100 * fraction, 0)}};
}

/// Between the end of the curve and the headline.
PageData gap_of(const Evaluation& evaluation, double last) {
  const double raw =
      std::isnan(evaluation.raw_score) ? ranking(evaluation.scores) : evaluation.raw_score;
  return {{"differs", std::abs(last - raw) > 5e-5},
          {"last", fixed(last, 4)},
          {"raw", fixed(raw, 4)},
          {"despeckled", evaluation.despeckled_labels}};
}

PageData curves_of(const Results& all, std::span<const FinishedRun> folds) {
  constexpr std::size_t most_points = 250;
  const std::size_t run = divide_up(std::max<std::size_t>(all.history.size(), 1), most_points);
  const Task& task = all.settings.network.task;
  Chart losses{
      run > 1 ? concat("Training loss, the mean of every ", run, " steps") : "Training loss",
      "step"};
  Chart scores{concat("Validation ", headline_metric(task).title), "step"};
  const auto add = [&](const Results& results, std::size_t colour) {
    const History& history = results.history;
    Series& loss =
        losses.series.emplace_back(Series{.colour = colour, .has_markers = history.size() == 1});
    for (std::size_t first = 0; first < history.size(); first += run) {
      const std::size_t end = std::min(first + run, history.size());
      Mean mean;
      for (std::size_t i = first; i < end; ++i) mean.add(history[i].loss);
      loss.points.push_back({static_cast<double>(end), mean.value()});
    }
    Series& score = scores.series.emplace_back(Series{.colour = colour, .has_markers = true});
    for (std::size_t i = 0; i < results.curve.steps.size(); ++i)
      score.points.push_back(
          {static_cast<double>(results.curve.steps[i]), results.curve.scores[i]});
  };

  for (std::size_t i = 0; i < folds.size(); ++i) add(folds[i].results, i);
  if (folds.empty()) add(all, 0);
  if (all.curve.steps.empty()) return PageData::array({data_of(losses)});
  if (folds.empty())
    scores.title += concat(", best at step ", all.curve.steps[all.curve.best(task)]);
  return PageData::array({data_of(losses), data_of(scores)});
}

/// Null if none was recorded.
PageData time_of(const History& history) {
  PhaseSeconds total;
  for (const StepRecord& step : history) total += step.phases;
  if (total.total() <= 0) return nullptr;
  PageData data;
  const auto add = [&](const char* name, double seconds) {
    PageData& phases = data["phases"];
    phases.push_back({{"name", name},
                      {"share", fixed(100 * seconds / total.total(), 1)},
                      {"colour", css_colour(phases.size())}});
  };
  add("compute", total.compute);
  add("waiting for data", total.data);
  add("waiting for all-reduce", total.all_reduce);
  data["rate"] = fixed(static_cast<double>(history.back().samples) / history.back().seconds, 2);
  return data;
}

PageData settings_of(const Results& results, bool is_pooled) {
  std::vector<std::pair<std::string, std::string>> rows;
  for (const auto& [name, value] : named_values(results.settings)) {
    if (value != "not set") rows.emplace_back(name, is_pooled && name == "--fold" ? "each" : value);
  }
  if (!results.settings.reason.empty())
    rows.emplace_back("why that network", results.settings.reason);
  for (const std::string& finding : results.findings) rows.emplace_back("checkup", finding);
  if (!results.settings.init_from.empty())
    rows.emplace_back("--init-from", results.settings.init_from);
  std::vector<std::string> versions;
  for (const auto& [name, value] : results.provenance) {
    if (name.ends_with("_version")) {
      versions.push_back(concat(name.substr(0, name.rfind('_')), ' ', value));
    } else {
      rows.emplace_back(name, value);
    }
  }
  return {{"settings", rows}, {"versions", versions}};
}

}  // namespace

std::string report_page(const std::string& run_name, const Results& results,
                        std::span<const FinishedRun> folds) {
  constexpr std::size_t most_warnings = 50;
  std::vector<std::string> warnings = lines_of(results.store_doubts);
  const std::size_t all_warnings = warnings.size();
  warnings.resize(std::min(all_warnings, most_warnings));
  PageData page{{"name", run_name},
                {"task", traits_of(results.settings.network.task).name},
                {"training", training_of(results)},
                {"curves", curves_of(results, folds)},
                {"folds", PageData::array()},
                {"warnings", warnings},
                {"more_warnings", all_warnings - warnings.size()},
                {"time", time_of(results.history)}};
  page.update(settings_of(results, !folds.empty()));
  for (std::size_t i = 0; const FinishedRun& fold : folds)
    page["folds"].push_back({{"name", RunFolder{fold.folder}.name()},
                             {"score", show({headline(fold.scores)}, 4)},
                             {"colour", css_colour(i++)}});
  if (const std::optional<Evaluation>& evaluation = results.evaluation) {
    page["lead"] = lead_of(evaluation->scores, results.is_final);
    page["scores"] = score_section_of(evaluation->scores);
    if (!evaluation->scores.lesion_labels.empty())
      page["lesions"] = lesion_section_of(evaluation->scores);
    page["columns"] = column_sections_of(evaluation->scores);
    page["examples"] = examples_of(*evaluation);
    page["review"] = review_of(evaluation->scores, results.store_doubts);
    if (!results.curve.scores.empty())
      page["gap"] = gap_of(*evaluation, results.curve.scores.back());
  }
  return render_page(std::move(page));
}

}  // namespace voxtrain
