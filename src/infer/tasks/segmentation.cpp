#include "../evaluate.hpp"
#include "../infer_task.hpp"
#include "../score_parts.hpp"
#include "voxtrain/image/nifti.hpp"

namespace voxtrain {
namespace {

bool passes_its_checksum(const Path& file) try {
  constexpr std::size_t block = std::size_t{1} << 20U;
  FileStream stream(file);
  for (Bytes bytes(block); bytes.size() == block;) {
    bytes.clear();
    stream.extend(bytes, block);
  }
  return true;
} catch (const Error&) {
  return false;
}

class PredictedMasks final : public Predictions {
 public:
  explicit PredictedMasks(FolderWork& work) : work_(work) {}

  void add(const CaseFiles& files, Scan scan, std::string stamp) override {
    const Path mask_file = output_of(work_.options, files);
    const Path maps_file = work_.options.output / "probabilities" / mask_file.filename();
    const bool has_maps = !work_.options.predictor.keeps_probabilities || is_done(maps_file, stamp);
    if (is_done(mask_file, stamp) && has_maps) {
      ++work_.counts.kept;
      return;
    }
    const NiftiSpace space = scan.space;
    const PackedCase prepared = prepare_image(std::move(scan), files.images.front(), work_.plan);
    std::optional<Segmented> result =
        work_.predictor.segment(prepared.geometry, work_.view_of(prepared));
    if (!result) {
      ++work_.counts.left;
      return;
    }
    if (!has_maps) {
      make_folder(maps_file.parent_path());
      write_nifti(maps_file, std::move(result->probabilities), space, stamp);
    } else if (const std::string other = peek_nifti(maps_file).description;
               other != stamp && other.starts_with(prediction_stamp)) {
      const bool is_gone = work_.options.overwrite && std::filesystem::remove(maps_file);
      work_.warnings.push_back(concat(maps_file.string(), ": is from another prediction; ",
                                      is_gone ? "it is removed" : "remove it"));
    }
    keep_largest_components(result->mask, work_.options.keep_largest);
    label_volumes().write(mask_file, std::move(result->mask), work_.plan, space, stamp);
    ++work_.counts.written;
  }

  void assist(const PackedCase& prepared) override {
    work_.predictor.segment(prepared.geometry, work_.view_of(prepared));
  }

  void note_failure(const CaseFiles& files) override {
    const Path file = output_of(work_.options, files);
    if (work_.options.overwrite && std::filesystem::exists(file))
      work_.warnings.push_back(file.string() +
                               ": is left from before, since its case failed; remove it");
  }

 private:
  bool is_done(const Path& file, const std::string& stamp) {
    if (peek_nifti(file).description != stamp) {
      require(work_.options.overwrite || !std::filesystem::exists(file), file.string(),
              ": exists, and is not this model's prediction of this scan; choose another folder, "
              "or give --overwrite");
      return false;
    }
    if (passes_its_checksum(file)) return true;
    work_.warnings.push_back(file.string() + ": was damaged, and is predicted again");
    return false;
  }

  FolderWork& work_;
};

class InferredMasks final : public InferTask {
  Metric headline() const override { return {"mean_dice", "mean Dice", "", 4}; }

  std::unique_ptr<Predictions> open_predictions(FolderWork& work) const override {
    return std::make_unique<PredictedMasks>(work);
  }

  Scores evaluate(Cluster& cluster, const Labelling& labelling,
                  const EvaluateOptions& options) const override {
    return evaluate_masks(cluster, labelling, options);
  }

  std::optional<Scores> read_scores(const h5::File& file, const std::string& group) const override {
    return read_mask_scores(file, group);
  }
};

}  // namespace

const InferTask& InferTask::of(tasks::Segmentation /*task*/) {
  static const InferredMasks part;
  return part;
}

}  // namespace voxtrain
