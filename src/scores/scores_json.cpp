#include "voxtrain/scores/breakdown.hpp"
#include "voxtrain/scores/lesion_scores.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain {
namespace {

/// An object is built as a list, since inserting by key searches all the keys so far.
Json object_of(std::size_t count,
               const std::function<std::pair<std::string, Json>(std::size_t)>& entry_at) {
  std::vector<std::pair<std::string, Json>> entries;
  for (std::size_t i = 0; i < count; ++i) entries.push_back(entry_at(i));
  return Json::object_t(entries.begin(), entries.end());
}

void put_estimate(Json& json, const std::string& key, const Estimate& estimate) {
  json[key] = estimate.value;
  json[key + "_interval"] = {estimate.low, estimate.high};
}

void put_lesions(Json& labels, const Scores& scores) {
  for (const LesionLine& line : lesion_lines(scores)) {
    Json& label = labels[scores.labels[line.label].key];
    Json& entry = line.size.empty() ? label : label["lesions_by_size"][line.size];
    for (std::size_t i = 0; i < lesion_metrics.size(); ++i)
      put_estimate(entry, lesion_metrics[i].key, line.scores[i]);
    entry.update({{"lesions", line.lesions},
                  {"found_lesions", line.found},
                  {"predicted_lesions", line.predicted},
                  {"false_lesions", line.false_lesions}});
  }
}

Json json_of_means(const Scores& scores) {
  const ScoreForm& form = scores.form();
  const Summary summary = summary_of(scores);
  Json json;
  for (const auto& [metric, by_label, overall] : summary.metrics) {
    if (metric.is_main()) put_estimate(json, concat(form.overall_prefix, metric.key), overall);
  }
  for (const auto& [metric, by_label, overall] : summary.whole_metrics)
    put_estimate(json, metric.key, overall);
  if (scores.are_of_masks())
    json.update({{"surface_tolerance", scores.tolerance}, {"units", scores.own("mm")}});
  if (scores.are(ScoreForm::Shape::classes)) {
    if (scores.labels.size() == 2) json["positive_class"] = scores.labels.back().name;
    json["confusion"] = confusion_of(scores);
  }

  Json& labels = json[form.labels_key] = Json::object();
  for (std::size_t i = 0; i < scores.labels.size(); ++i) {
    const Scores::Label& label = scores.labels[i];
    Json& entry = labels[scores.are_of_masks() ? label.key : label.name];
    if (scores.are_of_masks() && !label.name.empty()) entry["name"] = label.name;
    for (const auto& [metric, by_label, overall] : summary.metrics)
      put_estimate(entry, metric.key, by_label[i]);
    for (const Tally& tally : form.tallies) entry[tally.key] = count_of(tally, scores, i);
    if (!scores.thresholds.empty()) entry["threshold"] = scores.thresholds[i];
  }
  put_lesions(labels, scores);
  return json;
}

Json json_of_mask(const Scores& scores, std::size_t row) {
  return object_of(scores.labels.size(), [&](std::size_t label) {
    Json entry;
    for (std::size_t i = 0; const Measure& kept : scores.form().measures)
      entry[kept.json_key] = scores.at(i++, row, label);
    return std::pair(scores.labels[label].key, entry);
  });
}

Json json_of_answers(const Scores& scores, std::size_t row) {
  Json json;
  if (scores.are(ScoreForm::Shape::classes))
    json = {{"class", scores.labels[scores.class_by(Scores::predicted, row)].name},
            {"reference", scores.labels[scores.class_by(Scores::truth, row)].name}};
  for (std::size_t i = 0; const Measure& kept : scores.form().measures) {
    const std::span<const double> cells = scores.of_case(i++, row);
    if (kept.json_key != nullptr) json[kept.json_key] = std::vector(cells.begin(), cells.end());
  }
  return json;
}

}  // namespace

Json json_of(const Scores& scores) {
  Json json = json_of_means(scores);
  json["cases"] = object_of(scores.cases.size(), [&](std::size_t row) {
    return std::pair(scores.cases[row], scores.are_of_masks() ? json_of_mask(scores, row)
                                                              : json_of_answers(scores, row));
  });
  json["trained_on"] = Json::array();
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    if (scores.caveats.was_trained_on(row)) json["trained_on"].push_back(scores.cases[row]);
  }
  if (const std::optional<Scores> groups = by_group(scores)) {
    json["by_group"] = json_of_means(*groups);
    json["by_group"]["groups"] = scores.counted_groups().size();
  }
  for (const auto& [column, value, own] : shown_cohorts(scores)) {
    Json& entry = json["by"][column][value] = json_of_means(own);
    entry["cases"] = counted_cases(own);
  }
  json["ignored_share"] = scores.caveats.ignored_share;
  json["caveats"] = scores.caveats.lines();
  return json;
}

Json json_without_scores(const Task& task) {
  const ScoreForm& form = part_of<ScoreForm>(task);
  Json json;
  for (const std::string& key : split(form.null_keys, ',')) json[key] = nullptr;
  json[form.labels_key] = Json::object();
  json["cases"] = Json::object();
  return json;
}

}  // namespace voxtrain
