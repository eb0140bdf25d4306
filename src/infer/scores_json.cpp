#include "voxtrain/infer/scores_json.hpp"

#include <numeric>

namespace voxtrain {
namespace {

/// Built as a list, since inserting by key searches all the keys so far.
using Entries = std::vector<std::pair<std::string, Json>>;

Json object_of(const Entries& entries) { return Json::object_t(entries.begin(), entries.end()); }

void put(Json& json, const std::string& key, const Estimate& estimate) {
  json[key] = estimate.value;
  json[key + "_interval"] = {estimate.low, estimate.high};
}

Json json_from(const MaskScores& scores) {
  constexpr auto& metrics = MaskScores::metrics;
  const MaskScores::Summary summary = scores.summary();
  Json json;
  for (std::size_t metric = 0; metric <= MaskScores::surface_dice; ++metric)
    put(json, std::string("mean_") + metrics[metric].key, summary.overall[metric]);
  json["surface_tolerance"] = scores.tolerance;
  json["labels"] = Json::object();
  for (std::size_t column = 0; column < scores.labels.size(); ++column) {
    Json& entry = json["labels"][scores.labels[column].key];
    if (!scores.labels[column].name.empty()) entry["name"] = scores.labels[column].name;
    for (std::size_t metric = 0; metric < metrics.size(); ++metric)
      put(entry, metrics[metric].key, summary.by_label[metric][column]);
    const auto [cases, absent, false_positives, missed] = scores.counts(column);
    entry.update({{"cases", cases},
                  {"absent", absent},
                  {"false_positives", false_positives},
                  {"missed", missed}});
  }
  Entries cases;
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    Entries labels;
    for (std::size_t column = 0; column < scores.labels.size(); ++column) {
      Json& entry = labels.emplace_back(scores.labels[column].key, Json()).second;
      for (std::size_t metric = 0; metric < metrics.size(); ++metric)
        entry[metrics[metric].key] = scores.at(metric, row, column);
    }
    cases.emplace_back(scores.cases[row], object_of(labels));
  }
  json["cases"] = object_of(cases);
  return json;
}

Json json_from(const ClassScores& scores) {
  constexpr auto& metrics = ClassScores::metrics;
  const ClassScores::Summary summary = scores.summary();
  const std::size_t count = scores.classes.size();
  const std::vector<std::int64_t> confusion = scores.confusion();
  Json json;
  for (std::size_t metric = 0; metric < metrics.size(); ++metric)
    put(json, metrics[metric].key, summary.overall[metric]);
  put(json, "accuracy", summary.accuracy);
  if (count == 2) json["positive_class"] = scores.classes.back();
  for (std::size_t label = 0; label < count; ++label) {
    json["confusion"].push_back(
        std::vector(&confusion[label * count], &confusion[label * count] + count));
    Json& entry = json["classes"][scores.classes[label]];
    for (std::size_t metric = 0; metric < metrics.size(); ++metric)
      put(entry, metrics[metric].key, summary.by_class[metric][label]);
    entry["cases"] = std::accumulate(&confusion[label * count], &confusion[label * count] + count,
                                     std::int64_t{0});
  }
  Entries cases;
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    const float* own = &scores.probabilities[row * count];
    cases.emplace_back(scores.cases[row], Json{{"class", scores.classes[scores.predicted(row)]},
                                               {"reference", scores.classes[scores.truth[row]]},
                                               {"probabilities", std::vector(own, own + count)}});
  }
  json["cases"] = object_of(cases);
  return json;
}

}  // namespace

Json json_of(const Scores& scores) {
  Json json = std::visit([](const auto& known) { return json_from(known); }, scores);
  const Caveats& caveats = caveats_of(scores);
  json["trained_on"] = Json::array();
  for (std::size_t row = 0; row < caveats.trained_on.size(); ++row) {
    if (caveats.was_trained_on(row)) json["trained_on"].push_back(cases_of(scores)[row]);
  }
  json["ignored_share"] = caveats.ignored_share;
  json["caveats"] = caveats.lines();
  return json;
}

}  // namespace voxtrain
