#include "../evaluate.hpp"
#include "../infer_task.hpp"
#include "../score_parts.hpp"
#include "../stamps.hpp"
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
  explicit PredictedMasks(FolderWork& work)
      : work_(work), journal_(work.options.output, work.cluster.rank()) {
    if (!work.options.predictor.keeps_uncertainty) return;
    for (const RegionPlan& region : work.plan.scored())
      work.confidences.titles.push_back(concat("volume_", region.name, "_ml"));
    earlier_ =
        Journal::parse(work.cluster.from_root([&] { return Journal::merge(work.options.output); }));
  }

  void add(const CaseFiles& files, Scan scan, std::string stamp) override {
    const PredictorOptions& wanted = work_.options.predictor;
    const Path maps_file = map_of("probabilities", files);
    const Path doubts_file = map_of("uncertainty", files);
    const bool has_maps = !wanted.keeps_probabilities || is_done(maps_file, label_volumes(), stamp);
    std::vector<float>& numbers = earlier_[stamp + case_mark(files.name)];
    const bool has_doubts =
        !wanted.keeps_uncertainty || (is_done(doubts_file, label_volumes(), stamp) &&
                                      numbers.size() == 1 + work_.confidences.titles.size());
    std::vector<const MaskFormat*> missing;
    for (const MaskFormat* format : work_.options.formats) {
      format->check_writable(scan, files.images.front());
      if (!is_done(output_of(work_.options, files, *format), *format, stamp))
        missing.push_back(format);
    }
    if (missing.empty() && has_maps && has_doubts) {
      if (wanted.keeps_uncertainty) work_.confidences.add(files.name, numbers);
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
    }
    keep_largest_components(result->mask, work_.ensemble.keep_largest);
    if (wanted.keeps_uncertainty) {
      make_folder(doubts_file.parent_path());
      write_nifti(doubts_file, std::move(result->uncertainty), place.space, stamp);
      numbers = numbers_of(*result, place.grid.spacing());
      journal_.add(stamp + case_mark(files.name), numbers);
      work_.confidences.add(files.name, numbers);
    }
    for (const Path& file : {maps_file, doubts_file}) drop_if_stale(file, stamp);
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

  std::optional<Scores> finish() override {
    journal_.close();
    return std::nullopt;
  }

 private:
  [[nodiscard]] Path map_of(const char* folder, const CaseFiles& files) const {
    return work_.options.output / folder / (files.name + label_volumes().ending());
  }

  /// Its row of cases.csv.
  [[nodiscard]] std::vector<float> numbers_of(const Segmented& result,
                                              const Spacing& spacing) const {
    std::vector<std::int64_t> counts(max_label_value + 1);
    for (const std::uint16_t value : result.mask.values) ++counts[value];
    std::vector numbers{static_cast<float>(result.confidence)};
    for (const RegionPlan& region : work_.plan.scored()) {
      double count = 0;
      for (const int value : region.values) count += static_cast<double>(counts[value]);
      numbers.push_back(static_cast<float>(count * spacing[0] * spacing[1] * spacing[2] / 1000));
    }
    return numbers;
  }

  void drop_if_stale(const Path& map, const std::string& stamp) {
    const std::string other = peek_nifti(map).description;
    if (other == stamp || !other.starts_with(prediction_stamp)) return;
    const bool is_gone = work_.options.overwrite && std::filesystem::remove(map);
    work_.warnings.push_back(concat(map.string(), ": is from another prediction; ",
                                    is_gone ? "it is removed" : "remove it"));
  }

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
  Journal journal_;
  Journal::Entries earlier_;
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
