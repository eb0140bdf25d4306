#include <algorithm>
#include <cmath>
#include <iomanip>

#include "command.hpp"
#include "inspect_files.hpp"
#include "reading_options.hpp"
#include "voxtrain/cases/masks.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dicom/series.hpp"
#include "voxtrain/h5/arrays.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/plan/json.hpp"
#include "voxtrain/run/folds_folder.hpp"
#include "voxtrain/run/run_files.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/store/sources.hpp"

namespace voxtrain {
namespace {

Description describe_store(const StoreIndex& store) {
  std::uintmax_t bytes = 0;
  const auto sizes = store.storage->list();
  for (const int shard : store.shards()) {
    const auto found = sizes.find(shard_name(shard));
    require(found != sizes.end(), (store.folder / shard_name(shard)).string(),
            ": is missing; copy the store again, or run `voxtrain pack DATASET STORE --add`");
    bytes += found->second;
  }
  Json folds = Json::array();
  for (unsigned fold = 0; fold < static_cast<unsigned>(store.folds); ++fold) {
    Json training = Json::array();
    Json validation = Json::array();
    for (std::size_t i = 0; i < store.rows.size(); ++i) {
      if ((store.rows[i].trains_in >> fold & 1U) != 0) training.push_back(store.names[i]);
      if ((store.rows[i].validates_in >> fold & 1U) != 0) validation.push_back(store.names[i]);
    }
    folds.push_back({{"train", training}, {"val", validation}});
  }
  std::string text = concat(describe(store), "on disk:      ", show_bytes(bytes), '\n');
  Json doubts = Json::array();
  for (const Doubt& doubt : store.doubts) {
    text += concat("warning:      ", doubt.line(), '\n');
    doubts.push_back({{"kind", doubt.name()}, {"cases", doubt.cases}, {"text", doubt.text}});
  }
  Json sources = Json::object();
  for (const auto& [name, rows] : rows_by_source(store)) {
    Json& drawn = (sources[name] = {{"cases", rows.size()}, {"drawn", Json::object()}})["drawn"];
    for (std::size_t output = 0; const std::string& label : store.plan.output_names()) {
      drawn[label] =
          std::ranges::count_if(rows, [&](std::size_t row) { return store.is_drawn(row, output); });
      ++output;
    }
  }
  return {text,
          {{"kind", "store"},
           {"cases", store.rows.size()},
           {"shards", store.shards().size()},
           {"bytes", bytes},
           {"identity", store.identity},
           {"plan", json_of(store.plan)},
           {"folds", folds},
           {"sources", sources},
           {"skipped", store.skipped},
           {"warnings", lines_of(store.doubts)},
           {"doubts", doubts}}};
}

Description describe_run(const RunFolder& folder) {
  const Results results = read_results(folder.results());
  const Settings& settings = results.settings;
  const History& history = results.history;
  const std::optional<double> score = results.final_score();
  const Metric metric = headline_metric(settings.network.task);
  const bool finished = std::filesystem::exists(folder.summary());
  const StepRecord last = history.empty() ? StepRecord{.loss = std::nan("")} : history.back();
  std::vector<double> first_losses;  // by which two machines can be held to each other
  for (std::size_t i = 0; i < std::min<std::size_t>(history.size(), 10); ++i)
    first_losses.push_back(history[i].loss);
  std::string scored;
  if (score && results.evaluation) {
    const Scores& scores = results.evaluation->scores;
    scored = concat(std::left, std::setw(14), concat(metric.title, ':'), show({*score}, 4),
                    " over ", counted(counted_cases(scores), "case"), '\n');
    for (const std::string& line : scores.caveats.lines())
      scored += concat("note:         ", line, '\n');
  }
  return {concat("run:          ", folder.path.string(), finished ? ", finished" : ", unfinished",
                 "\nnetwork:      ", show(settings.network),
                 settings.spacing ? ", at " + show(*settings.spacing) : "",
                 "\nrecipe:       ", settings.recipe.name, ", batch ", settings.batch_size,
                 "\ntrained:      ", counted(std::ssize(history), "step"), " in ",
                 show_seconds(last.seconds), ", ",
                 fixed(100 * settings.length.fraction(std::ssize(history), last.seconds), 0),
                 "% of the schedule\nlast loss:    ", fixed(last.loss, 4), '\n', scored),
          {{"kind", "run"},
           {"finished", finished},
           {"steps", history.size()},
           {"samples", last.samples},
           {"seconds", last.seconds},
           {"loss", last.loss},
           {"first_losses", first_losses},
           {metric.key, score ? Json(*score) : Json()},
           {"settings", Json::parse(to_json_text(settings))}}};
}

Description describe_model(const Path& file) {
  const Model model = read_model(file);
  std::size_t count = 0;
  for (const auto& [name, tensor] : model.weights) count += tensor.values.size();
  return {
      concat("model:        ", file.string(), ", ", count, " parameters\n", describe(model.plan)),
      {{"kind", "model"}, {"parameters", count}, {"plan", json_of(model.plan)}}};
}

Description describe_folder_of_runs(const Path& folder) {
  const std::vector<int> missing = FoldsFolder{folder}.missing_folds();
  Description all{
      concat("folds:        ", folder.string(), missing.empty() ? "" : ", incomplete without fold ",
             join(missing, ", "), '\n'),
      {{"kind", "folds"},
       {"finished", missing.empty()},
       {"missing", missing},
       {"runs", Json::object()}}};
  for (const Path& run : list_runs(folder.string())) {
    const RunFolder own{run};
    const Description one =
        std::filesystem::exists(own.results()) ? describe_run(own) : describe_model(own.model());
    all.text += '\n' + one.text;
    all.json["runs"][run.filename().string()] = one.json;
    if (!one.json.value("finished", true)) all.json["finished"] = false;
  }
  return all;
}

Description describe_file(const Path& path, const Reading& reading) {
  const auto array = ArrayName::of(path);
  if (!array) return contours_at(path) ? describe_contours(path) : describe_scan(path, reading);
  if (array->file != path) return describe_scan(path, reading);
  const bool is_foreign = path.extension() != ".h5" || h5::is_foreign(path);
  return is_foreign ? describe_arrays(path, *reading.arrays) : describe_model(path);
}

/// One series is a scan, and several are an export.
Description describe_dicom(const Path& folder, const Arguments& arguments, const Reading& reading) {
  const Path output = arguments.text("output").value_or("");
  const std::vector<std::string> channels = channel_names_from(arguments);
  const bool wants_manifest = !output.empty() || !channels.empty();
  if (!wants_manifest && !reading.series.empty()) return describe_scan(folder, reading);
  Doubts doubts;
  const std::vector<ExportedSeries> all = list_export(folder, prediction_stamp, doubts);
  const auto volumes = std::ranges::count(all, false, &ExportedSeries::is_picture);
  if (all.empty() || (!wants_manifest && volumes == 1)) return describe_scan(folder, reading);
  if (!wants_manifest && all.size() == 1) return describe_scan(all.front().path, reading);
  Description description = describe_export(all, channels, output, doubts);
  if (!output.empty()) {
    check_replaceable(output, arguments.flag("overwrite"));
    write_atomically(output, description.json["manifest"].get<std::string>());
  }
  return description;
}

Outcome run_inspect(const Arguments& arguments, api::Session& session) {
  Cluster& cluster = session.cluster;
  const Path path = arguments.operands()[0];
  const bool as_json = arguments.flag("json");
  Description description;
  const bool verifies = arguments.flag("verify");
  Scrutiny scrutiny = scrutiny_from(arguments);
  scrutiny.only_looks = true;
  const Reading reading = reading_from(arguments);
  bool is_store = is_remote(path);
  cluster.on_root([&] {
    if (is_store) return;
    require(std::filesystem::exists(path) || ArrayName::of(path) || names_a_series(path),
            path.string(), ": there is no such file or folder; check the path");
    if (!std::filesystem::is_directory(path)) {
      description = describe_file(path, reading);
    } else if (const auto contours = contours_at(path)) {
      description = describe_contours(*contours);
    } else if (const RunFolder folder{path}; std::filesystem::exists(folder.results()) ||
                                             std::filesystem::exists(folder.checkpoint())) {
      description = describe_run(folder);
    } else if (!std::filesystem::exists(path / index_name) && is_folder_of_runs(path)) {
      description = describe_folder_of_runs(path);
    } else if (!std::filesystem::exists(path / index_name) &&
               !std::filesystem::exists(path / "dataset.json") &&
               (holds_dicom(path) || holds_dicom_pictures(path))) {
      description = describe_dicom(path, arguments, reading);
    } else {
      is_store = true;
    }
  });
  cluster.on_root([&] { heed(description.doubts, scrutiny, path); });
  if (cluster.gather_one(static_cast<int>(is_store)).front() != 0) {
    const StoreIndex store = read_index(cluster, path);
    if (scrutiny.is_strict) heed(store.doubts, scrutiny, path);
    cluster.on_root([&] { description = describe_store(store); });
    if (verifies) {
      verify_store(cluster, store);
      description.text += "verified:     every chunk matches its checksum\n";
      description.json["verified"] = true;
    }
  }
  return {as_json ? json_text(description.json) : description.text};
}

}  // namespace

Command inspect_command() {
  return {
      "inspect",
      "PATH",
      "Describe a scan, contours, arrays, a store, a run or a model; or list a DICOM export as a "
      "manifest",
      "voxtrain inspect data/hippocampus",
      Options{{"verify", "", "read every chunk of a store, and check its checksum"},
              {"output", "FILE", "write an export's manifest here"},
              {"channel-names", "NAMES", "such as CT,SUV: an export's series that make one case"},
              overwrite_option,
              strict_option,
              allow_option,
              json_option} +
          reading_options(),
      run_inspect};
}

}  // namespace voxtrain
