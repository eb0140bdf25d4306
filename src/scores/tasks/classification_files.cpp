// Scores of classes in HDF5, CSV and JSON.
#include <numeric>

#include "voxtrain/base/table.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {

void write_to(h5::File& file, const std::string& group, const ClassScores& scores) {
  const std::size_t count = scores.classes.size();
  file.write(group + "/class_name", scores.classes, {.description = "The name of each class"});
  file.write(group + "/reference", scores.truth, {.description = "Each case's true class"});
  file.write(group + "/probability", scores.probabilities,
             {.dims = {scores.cases.size(), count}, .description = "By case and class"});
  file.write(group + "/confusion", scores.confusion(),
             {.dims = {count, count}, .description = "Cases by true and predicted class"});
  const ClassScores::Summary summary = scores.summary();
  write_estimates(file, group + "/accuracy", {&summary.accuracy, 1},
                  "The share of cases whose most likely class is true", "");
  for (std::size_t metric = 0; metric < ClassScores::metrics.size(); ++metric) {
    const Metric& named = ClassScores::metrics[metric];
    write_estimates(file, concat(group, "/class_", named.key), summary.by_class[metric],
                    concat(named.title, " of each class against the rest"), "");
    write_estimates(file, concat(group, '/', named.key), {&summary.overall[metric], 1},
                    "That of the second of two classes, or the mean over more", "");
  }
}

std::optional<ClassScores> read_class_scores(const h5::File& file, const std::string& group) {
  if (!file.has(group + "/probability")) return std::nullopt;
  ClassScores scores{file.read_texts(group + "/case"), file.read_texts(group + "/class_name"),
                     file.read<std::int32_t>(group + "/reference"),
                     file.read<float>(group + "/probability"), read_caveats(file, group)};
  if (scores.truth.size() != scores.cases.size() ||
      scores.probabilities.size() != scores.cases.size() * scores.classes.size() ||
      std::ranges::any_of(scores.truth,
                          [&](std::size_t label) { return label >= scores.classes.size(); }))
    file.fail_as_damaged("its classes do not match its cases");
  return scores;
}

std::string rows_of(const ClassScores& scores) {
  std::string csv = "case,class";
  for (const std::string& name : scores.classes) csv += ',' + csv_text("p_" + name);
  if (!scores.truth.empty()) csv += ",reference";
  const bool has_trained = scores.caveats.leaves_out && scores.caveats.trained_count() > 0;
  if (has_trained) csv += ",trained_on";
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    csv += concat('\n', csv_text(scores.cases[row]), ',',
                  csv_text(scores.classes[scores.predicted(row)]));
    for (std::size_t label = 0; label < scores.classes.size(); ++label)
      csv += ',' + csv_number(scores.probabilities[row * scores.classes.size() + label]);
    if (!scores.truth.empty()) csv += ',' + csv_text(scores.classes[scores.truth[row]]);
    csv += trained_cell(scores.caveats, row, has_trained);
  }
  return csv + '\n';
}

void list_means(const ClassScores& scores, const AddMean& add) {
  const ClassScores::Summary summary = scores.summary();
  add("all", "", "accuracy", summary.accuracy);
  for (std::size_t metric = 0; metric < ClassScores::metrics.size(); ++metric) {
    add("all", "", ClassScores::metrics[metric].key, summary.overall[metric]);
    for (std::size_t i = 0; i < scores.classes.size(); ++i)
      add(concat(i), scores.classes[i], ClassScores::metrics[metric].key,
          summary.by_class[metric][i]);
  }
}

Json json_from(const ClassScores& scores) {
  constexpr auto& metrics = ClassScores::metrics;
  const ClassScores::Summary summary = scores.summary();
  const std::size_t count = scores.classes.size();
  const std::vector<std::int64_t> confusion = scores.confusion();
  Json json;
  for (std::size_t metric = 0; metric < metrics.size(); ++metric)
    put_estimate(json, metrics[metric].key, summary.overall[metric]);
  put_estimate(json, "accuracy", summary.accuracy);
  if (count == 2) json["positive_class"] = scores.classes.back();
  for (std::size_t label = 0; label < count; ++label) {
    json["confusion"].push_back(
        std::vector(&confusion[label * count], &confusion[label * count] + count));
    Json& entry = json["classes"][scores.classes[label]];
    for (std::size_t metric = 0; metric < metrics.size(); ++metric)
      put_estimate(entry, metrics[metric].key, summary.by_class[metric][label]);
    entry["cases"] = std::accumulate(&confusion[label * count], &confusion[label * count] + count,
                                     std::int64_t{0});
  }
  JsonEntries cases;
  for (std::size_t row = 0; row < scores.cases.size(); ++row) {
    const float* own = &scores.probabilities[row * count];
    cases.emplace_back(scores.cases[row], Json{{"class", scores.classes[scores.predicted(row)]},
                                               {"reference", scores.classes[scores.truth[row]]},
                                               {"probabilities", std::vector(own, own + count)}});
  }
  json["cases"] = object_of(cases);
  return json;
}

}  // namespace voxtrain
