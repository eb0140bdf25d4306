#include <algorithm>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/infer/folders.hpp"
#include "voxtrain/infer/predictor.hpp"
#include "voxtrain/ingest/cases.hpp"

namespace voxtrain {
namespace {

Path output_of(const PredictOptions& options, const CaseFiles& files) {
  return options.output / (files.name + ".nii.gz");
}

std::vector<CaseFiles> cases_to_predict(const PredictOptions& options, int channels) {
  std::vector<CaseFiles> cases = find_scans(options.input, channels);
  if (options.cases) {
    const std::set wanted(options.cases->begin(), options.cases->end());
    std::erase_if(cases, [&](const CaseFiles& files) { return !wanted.contains(files.name); });
    require(
        !cases.empty(), options.input.string(),
        ": has none of the run's validation cases; give the folder that the store was packed from");
  }
  for (const CaseFiles& files : cases) {
    std::error_code absent;
    require(!std::filesystem::equivalent(output_of(options, files), files.images.front(), absent),
            files.images.front().string(),
            ": would be replaced by its own prediction; choose another output folder");
  }
  return cases;
}

template <class Voxel>
void write_mask(const Path& file, const Volume<Label>& classes, const DataPlan& plan,
                const NiftiSpace& space, const std::string& stamp) {
  Volume<Voxel> mask(classes.extent);
  std::ranges::transform(classes.values, mask.values.begin(),
                         [&](Label index) { return static_cast<Voxel>(plan.labels[index].value); });
  write_nifti(file, std::move(mask), space, stamp);
}

class FolderPredictor {
 public:
  FolderPredictor(Cluster& cluster, Device& device, const Model& model,
                  const PredictOptions& options)
      : cluster_(cluster),
        plan_(model.plan),
        options_(options),
        model_checksum_(model.checksum()),
        predictor_(device, model, options.precision, options.mirror) {}

  void predict(const CaseFiles& files) {
    if (!keep_going()) {
      ++counts.left;
      return;
    }
    Scan scan = read_images(files, plan_.network.input_channels, warnings);
    const Path output = output_of(options_, files);
    const std::string stamp = stamp_for(scan);
    if (peek_nifti(output).description == stamp) {
      ++counts.kept;
      return;
    }
    require(options_.overwrite || !std::filesystem::exists(output), output.string(),
            ": exists, and is not this model's prediction of this scan; choose another folder, or "
            "give --overwrite");

    const NiftiSpace space = scan.space;
    const PackedCase prepared = prepare_image(std::move(scan), files.images.front(), plan_);
    const auto read_image = [&](const Box& box, Half* image) {
      copy_channels(prepared.image, prepared.geometry.extent, box, image);
    };
    const auto classes =
        predictor_.predict(prepared.geometry, read_image, [this] { return keep_going(); });
    if (!classes) {
      ++counts.left;
      return;
    }
    const auto write =
        plan_.labels.back().value <= 255 ? write_mask<std::uint8_t> : write_mask<std::uint16_t>;
    write(output, *classes, plan_, space, stamp);
    ++counts.written;
  }

  PredictCounts counts;
  Warnings warnings;

 private:
  bool keep_going() {
    cluster_.progress();
    return stop_signal() == 0;
  }

  /// Goes in the header, so that a rerun can tell its own finished work from any other file.
  [[nodiscard]] std::string stamp_for(const Scan& scan) const {
    std::uint32_t content = checksum(scan.grid.steps, checksum(scan.grid.origin));
    for (const Volume<float>& channel : scan.channels) content = checksum(channel.values, content);
    return concat("voxtrain model ", std::hex, model_checksum_, " scan ", content, " mirror ",
                  show_axes(options_.mirror),
                  options_.precision == DType::bf16 ? " bf16" : " fp32");
  }

  Cluster& cluster_;
  const DataPlan& plan_;
  const PredictOptions& options_;
  std::uint32_t model_checksum_;
  Predictor predictor_;
};

}  // namespace

PredictCounts predict_folder(Cluster& cluster, Device& device, const Model& model,
                             const PredictOptions& options) {
  std::vector<CaseFiles> cases;
  std::optional<FolderLock> lock;
  cluster.on_root([&] {
    cases = cases_to_predict(options, model.plan.network.input_channels);
    lock.emplace(options.output);
  });
  share_cases(cluster, cases);

  FolderPredictor predictor(cluster, device, model, options);
  std::vector<std::string> problems = visit_cases(
      cluster, "predicting", cases, [&](std::size_t index) { predictor.predict(cases[index]); });
  for (const std::string& warning : cluster.gather(predictor.warnings)) warn(warning);
  std::array totals{predictor.counts.written, predictor.counts.kept, predictor.counts.left};
  cluster.sum(totals);
  require<SharedError>(problems.empty(), options.input.string(), ": ", totals[0] + totals[1],
                       " of ", cases.size(), " cases are predicted, but there ",
                       problems.size() == 1 ? "is " : "are ", list_problems(problems));
  return {totals[0], totals[1], totals[2]};
}

}  // namespace voxtrain
