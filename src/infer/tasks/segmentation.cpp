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
    const Path maps_file =
        work_.options.output / "probabilities" / (files.name + label_volumes().ending());
    const bool has_maps =
        !work_.options.predictor.keeps_probabilities || is_done(maps_file, label_volumes(), stamp);
    std::vector<const MaskFormat*> missing;
    for (const MaskFormat* format : work_.options.formats) {
      format->check_writable(scan, files.images.front());
      if (!is_done(output_of(work_.options, files, *format), *format, stamp))
        missing.push_back(format);
    }
    if (missing.empty() && has_maps) {
      ++work_.counts.kept;
      return;
    }
    const ScanPlace place = static_cast<const ScanPlace&>(scan);
    const PackedCase prepared = prepare_image(std::move(scan), files.images.front(), work_.plan);
    std::optional<Segmented> result =
        work_.predictor.segment(prepared.geometry, work_.view_of(prepared));
    if (!result) {
      ++work_.counts.left;
      return;
    }
    if (!has_maps) {
      make_folder(maps_file.parent_path());
      write_nifti(maps_file, std::move(result->probabilities), place.space, stamp);
    } else if (const std::string other = peek_nifti(maps_file).description;
               other != stamp && other.starts_with(prediction_stamp)) {
      const bool is_gone = work_.options.overwrite && std::filesystem::remove(maps_file);
      work_.warnings.push_back(concat(maps_file.string(), ": is from another prediction; ",
                                      is_gone ? "it is removed" : "remove it"));
    }
    keep_largest_components(result->mask, work_.options.keep_largest);
    for (const MaskFormat* format : missing)
      format->write(output_of(work_.options, files, *format),
                    format == missing.back() ? std::exchange(result->mask, {}) : result->mask,
                    work_.plan, place, stamp);
    ++work_.counts.written;
  }

  void assist(const PackedCase& prepared) override {
    work_.predictor.segment(prepared.geometry, work_.view_of(prepared));
  }

  void note_failure(const CaseFiles& files) override {
    for (const MaskFormat* format : work_.options.formats) {
      const Path file = output_of(work_.options, files, *format);
      if (work_.options.overwrite && std::filesystem::exists(file))
        work_.warnings.push_back(file.string() +
                                 ": is left from before, since its case failed; remove it");
    }
  }

 private:
  bool is_done(const Path& file, const MaskFormat& format, const std::string& stamp) {
    if (format.stamp_of(file) != stamp) {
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
