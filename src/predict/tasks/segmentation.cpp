#include <iomanip>

#include "../predictions.hpp"
#include "../stamps.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/compression/file_stream.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/infer/specks.hpp"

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
      : work_(work),
        journal_(work.options.output, work.cluster.rank()),
        writer_(work.options.predictor.threads) {
    if (!work.options.predictor.keeps_uncertainty) return;
    for (const RegionPlan& region : work.plan.scored())
      work.confidences.titles.push_back(
          concat("volume_", region.name, work.plan.is_in_pixels() ? "_px" : "_ml"));
    earlier_ =
        Journal::parse(work.cluster.from_root([&] { return Journal::merge(work.options.output); }));
  }

  void add(const CaseFiles& files, Incoming scan) override {
    const std::string& stamp = scan.stamp;
    const PredictorOptions& wanted = work_.options.predictor;
    const Path maps_file = map_of("probabilities", files);
    const Path uncertainty_file = map_of("uncertainty", files);
    const bool has_maps = !wanted.keeps_probabilities || is_done(maps_file, label_volumes(), stamp);
    const std::vector<float>& numbers = earlier_[stamp + case_mark(files.name)];
    const bool has_uncertainty =
        !wanted.keeps_uncertainty || (is_done(uncertainty_file, label_volumes(), stamp) &&
                                      numbers.size() == 1 + work_.confidences.titles.size());
    std::vector<const MaskFormat*> missing;
    for (const MaskFormat* format : work_.options.formats) {
      format->check_writable(scan.place, files.images.front());
      const Path file = output_of(work_.options, files, *format);
      if (!is_done(file, *format, stamp) || !format->is_current(file, scan.place))
        missing.push_back(format);
    }
    if (missing.empty() && has_maps && has_uncertainty) {
      if (wanted.keeps_uncertainty) work_.confidences.add(files.name, numbers);
      ++work_.counts.kept;
      return;
    }
    if (wanted.keeps_probabilities) settle();  // two cases' would be too much
    auto result = work_.predictor.segment(scan.prepared.geometry, work_.view_of(scan.prepared));
    if (!result) {
      ++work_.counts.left;
      return;
    }
    settle();
    Order order{files, std::move(scan.place), stamp, missing, !has_maps};
    pending_files_ = files;
    pending_ = writer_.add([this, own = std::move(order), mask = std::move(*result)]() mutable {
      return write(own, mask.get());
    });
  }

  void settle() override {
    if (!pending_.valid()) return;
    const auto problem = problem_in(pending_files_, [&] {
      const Written written = pending_.get();
      append(work_.doubts, written.doubts);
      for (const auto& [value, pieces, millilitres] : written.dropped)
        work_.dropped.push_back(
            concat(pending_files_.name, ": dropped ",
                   counted(pieces, work_.plan.post.drops_pieces() ? "piece" : "speck"),
                   " of label ", value, ", ", volume_in_words(millilitres), " in all"));
      if (!written.numbers.empty()) work_.confidences.add(pending_files_.name, written.numbers);
      work_.rewritten.push_back(pending_files_.name);
      ++work_.counts.written;
    });
    if (!problem) return;
    work_.problems.push_back(concat(pending_files_.name, ": ", *problem));
    note_failure(pending_files_);
  }

  void assist(const PackedCase& prepared) override {
    work_.predictor.segment(prepared.geometry, work_.view_of(prepared));
  }

  void note_failure(const CaseFiles& files) override {
    for (const MaskFormat* format : work_.options.formats) {
      const Path file = output_of(work_.options, files, *format);
      if (work_.options.overwrite && std::filesystem::exists(file))
        work_.doubts.push_back(doubt_about(
            file, Doubt::stale_files, "is left from before, since its case failed; remove it"));
    }
  }

  std::optional<Scores> finish() override {
    journal_.close();
    return std::nullopt;
  }

 private:
  struct Order {
    CaseFiles files;
    ScanPlace place;
    std::string stamp;
    std::vector<const MaskFormat*> formats;
    bool lacks_probabilities;
  };

  struct Written {
    std::vector<float> numbers;  ///< if they were asked for
    Doubts doubts;
    std::vector<Dropped> dropped;
  };

  /// On the writer's thread.
  Written write(const Order& order, Segmented result) {
    const auto& [files, place, stamp, formats, lacks_probabilities] = order;
    const Path maps_file = map_of("probabilities", files);
    const Path uncertainty_file = map_of("uncertainty", files);
    Written written;
    if (lacks_probabilities) {
      make_folder(maps_file.parent_path());
      write_nifti(maps_file, std::move(result.probabilities), place.space, stamp);
    }
    written.dropped = drop_specks(result, work_.plan, work_.ensemble.specks, place.grid.spacing());
    if (work_.options.predictor.keeps_uncertainty) {
      make_folder(uncertainty_file.parent_path());
      write_nifti(uncertainty_file, std::move(result.uncertainty), place.space, stamp);
      written.numbers = numbers_of(result, place.grid.spacing());
      journal_.add(stamp + case_mark(files.name), written.numbers);
    }
    for (const Path& file : {maps_file, uncertainty_file})
      drop_if_stale(file, stamp, written.doubts);
    for (const MaskFormat* format : formats)
      format->write(output_of(work_.options, files, *format),
                    format == formats.back() ? std::exchange(result.mask, {}) : result.mask,
                    work_.plan, place, stamp);
    return written;
  }

  [[nodiscard]] Path map_of(const char* folder, const CaseFiles& files) const {
    return work_.options.output / folder / (files.name + label_volumes().ending());
  }

  [[nodiscard]] std::string volume_in_words(double millilitres) const {
    return work_.plan.is_in_pixels() ? fixed(1000 * millilitres, 0) + " px"
                                     : concat(std::setprecision(3), millilitres, " mL");
  }

  /// Its row of cases.csv.
  [[nodiscard]] std::vector<float> numbers_of(const Segmented& result,
                                              const Spacing& spacing) const {
    std::vector<std::int64_t> counts(max_label_value + 1);
    for (const std::uint16_t value : result.mask.values) ++counts[value];
    std::vector numbers{static_cast<float>(result.confidence())};
    for (const RegionPlan& region : work_.plan.scored()) {
      double count = 0;
      for (const int value : region.values) count += static_cast<double>(counts[value]);
      numbers.push_back(static_cast<float>(
          work_.plan.is_in_pixels() ? count : count * spacing[0] * spacing[1] * spacing[2] / 1000));
    }
    return numbers;
  }

  void drop_if_stale(const Path& map, const std::string& stamp, Doubts& doubts) const {
    const std::string other = peek_nifti(map).description;
    if (other == stamp || !other.starts_with(prediction_stamp)) return;
    const bool is_gone = work_.options.overwrite && std::filesystem::remove(map);
    doubts.push_back(doubt_about(map, Doubt::stale_files, "is from another prediction; ",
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
    work_.doubts.push_back(
        doubt_about(file, Doubt::stale_files, "was damaged, and is predicted again"));
    return false;
  }

  FolderWork& work_;
  Journal journal_;
  Journal::Entries earlier_;
  CaseFiles pending_files_;
  std::future<Written> pending_;
  Worker writer_;
};

}  // namespace

std::unique_ptr<Predictions> open_masks(FolderWork& work) {
  return std::make_unique<PredictedMasks>(work);
}

}  // namespace voxtrain
