#include <set>

#include "infer_task.hpp"
#include "stamps.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/ingest/audit.hpp"

namespace voxtrain {
namespace {

std::vector<CaseFiles> cases_to_predict(const PredictOptions& options, int channels) {
  Warnings passed_over;
  std::vector<CaseFiles> cases = find_scans(options.input, channels, passed_over);
  heed(passed_over, options.is_strict, options.input);
  if (options.cases) {
    const std::set wanted(options.cases->begin(), options.cases->end());
    std::erase_if(cases, [&](const CaseFiles& files) { return !wanted.contains(files.name); });
    require(
        !cases.empty(), options.input.string(),
        ": has none of the run's validation cases; give the folder that the store was packed from");
  }
  for (const CaseFiles& files : cases) {
    for (const Path& own : {files.images.front(), files.mask}) {
      std::error_code absent;
      require(!std::filesystem::equivalent(output_of(options, files), own, absent), own.string(),
              ": would be replaced by its own prediction; choose another output folder");
    }
  }
  return cases;
}

std::string stamp_for(const Scan& scan, std::span<const Model> models,
                      std::uint32_t models_checksum, const PredictorOptions& options) {
  std::uint32_t content = checksum(scan.grid.steps, checksum(scan.grid.origin));
  for (const Volume<float>& channel : scan.channels) content = checksum(channel.values, content);
  const bool was_trained_on = std::ranges::any_of(
      models, [hash = hash_of(scan)](const Model& model) { return model.lineage.has(hash); });
  return concat(prediction_stamp, std::hex, models_checksum, " scan ", content, " mirror ",
                show_axes(options.mirror), options.precision == DType::bf16 ? " bf16" : " fp32",
                was_trained_on ? trained_mark : "");
}

Scan read_audited(const CaseFiles& files, const Model& model, FolderWork& work) {
  Scan scan = read_images(files, work.plan.network.input_channels, work.options.regrid);
  Warnings doubts = std::move(scan.warnings);
  for (const std::string& doubt : audit_scan(scan, work.plan, model.norms))
    doubts.push_back(concat(files.name, ": ", doubt));
  require(doubts.empty() || !work.options.is_strict, join(doubts, "; and "),
          "; correct it, or leave out --strict");
  std::ranges::move(doubts, std::back_inserter(work.warnings));
  return scan;
}

}  // namespace

Path output_of(const PredictOptions& options, const CaseFiles& files) {
  return options.output / (files.name + label_volumes().ending());
}

bool FolderWork::keep_going() const {
  cluster.progress();
  if (stop_signal() != 0) cluster.call_halt();
  return !cluster.is_halted();
}

PreparedCase FolderWork::view_of(const PackedCase& prepared) const {
  return {prepared.geometry.extent,
          [&prepared](const Box& box, Half* image) {
            copy_channels(prepared.image, prepared.geometry.extent, box, image);
          },
          [this] { return keep_going(); }};
}

PredictCounts predict_folder(Cluster& cluster, Device& device, std::span<const Model> models,
                             const PredictOptions& options) {
  const DataPlan& plan = models.front().plan;
  std::vector<CaseFiles> cases;
  std::optional<FolderLock> lock;
  cluster.on_root([&] {
    cases = cases_to_predict(options, plan.network.input_channels);
    lock.emplace(options.output);
  });
  cases = gather_cases(cluster, cases);

  std::uint32_t models_checksum = 0;
  for (const Model& model : models) models_checksum += model.checksum();
  models_checksum = checksum(options.keep_largest, models_checksum);

  FolderWork work{cluster, plan, options, Predictor(device, models, options.predictor)};
  const auto predictions = part_of<InferTask>(plan.network.task()).open_predictions(work);
  PredictCounts& counts = work.counts;
  const std::vector<std::string> problems =
      visit_cases(cluster, "predicting", cases, [&](std::size_t index) {
        if (!work.keep_going()) {
          ++counts.left;
          return;
        }
        try {
          Scan scan = read_audited(cases[index], models.front(), work);
          const std::string stamp = stamp_for(scan, models, models_checksum, options.predictor);
          predictions->add(cases[index], std::move(scan), stamp);
          counts.trained_on += says_trained(stamp) ? 1 : 0;
        } catch (const std::exception&) {
          predictions->note_failure(cases[index]);
          throw;
        }
      });
  warn_of_each(cluster.gather(work.warnings));
  std::array totals{counts.written, counts.kept, counts.left, counts.trained_on};
  cluster.sum(totals);
  predictions->finish(totals[2] == 0);
  require<SharedError>(problems.empty(), options.input.string(), ": ", totals[0] + totals[1],
                       " of ", cases.size(), " cases are predicted, but there ",
                       problems.size() == 1 ? "is " : "are ", list_problems(problems));
  return {totals[0], totals[1], totals[2], totals[3]};
}

}  // namespace voxtrain
