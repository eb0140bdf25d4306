#include "voxtrain/scores/scores_json.hpp"

#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {

Json object_of(const JsonEntries& entries) {
  return Json::object_t(entries.begin(), entries.end());
}

void put_estimate(Json& json, const std::string& key, const Estimate& estimate) {
  json[key] = estimate.value;
  json[key + "_interval"] = {estimate.low, estimate.high};
}

Json json_of(const Scores& scores) {
  Json json = std::visit([](const auto& known) { return json_from(known); }, scores);
  const Caveats& caveats = caveats_of(scores);
  json["trained_on"] = Json::array();
  for (std::size_t row = 0; row < caveats.trained_on.size(); ++row) {
    if (caveats.was_trained_on(row)) json["trained_on"].push_back(cases_of(scores)[row]);
  }
  if (const std::optional<Scores> groups = by_group(scores)) {
    Json means = std::visit([](const auto& known) { return json_from(known); }, *groups);
    means.erase("cases");
    means["groups"] = caveats.counted_groups(cases_of(scores).size()).size();
    json["by_group"] = means;
  }
  json["ignored_share"] = caveats.ignored_share;
  json["caveats"] = caveats.lines();
  return json;
}

}  // namespace voxtrain
