#include <iomanip>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/infer/folders.hpp"
#include "voxtrain/infer/score_files.hpp"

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
    for (const Path& own : {files.images.front(), files.mask}) {
      std::error_code absent;
      require(!std::filesystem::equivalent(output_of(options, files), own, absent), own.string(),
              ": would be replaced by its own prediction; choose another output folder");
    }
  }
  return cases;
}

void write_mask(const Path& file, ValueMask mask, const DataPlan& plan, const NiftiSpace& space,
                const std::string& stamp) {
  if (plan.labels.back().value > 255) return write_nifti(file, std::move(mask), space, stamp);
  Volume<std::uint8_t> narrow(mask.extent);
  std::ranges::copy(std::exchange(mask.values, {}), narrow.values.begin());
  write_nifti(file, std::move(narrow), space, stamp);
}

/// Beside a classifier's table: each row's probabilities after its stamp, as a mask's header has
/// one.
Path stamps_file(const PredictOptions& options) { return options.output / ".predictions.stamps"; }

std::map<std::string, std::vector<float>> parse_stamps(const std::string& text) {
  std::map<std::string, std::vector<float>> known;
  for (const std::string& line : split(text, '\n')) {
    const std::vector<std::string> parts = split(line, '\t');
    for (std::size_t i = 1; i < parts.size(); ++i)
      known[parts[0]].push_back(static_cast<float>(parse_number(parts[i]).value_or(0)));
  }
  return known;
}

class FolderPredictor {
 public:
  FolderPredictor(Cluster& cluster, Device& device, std::span<const Model> models,
                  const PredictOptions& options)
      : cluster_(cluster),
        plan_(models.front().plan),
        options_(options),
        predictor_(device, models, options.predictor) {
    for (const Model& model : models) models_checksum_ += model.checksum();
    models_checksum_ = checksum(options.keep_largest, models_checksum_);
  }

  void predict(const CaseFiles& files) {
    if (!keep_going()) {
      ++counts.left;
      return;
    }
    Scan scan = read_images(files, plan_.network.input_channels, options_.regrid, warnings);
    plan_.network.classifies() ? classify(files, std::move(scan)) : segment(files, std::move(scan));
  }

  PredictCounts counts;
  Warnings warnings;
  ClassScores table;
  std::map<std::string, std::vector<float>> earlier;  ///< probabilities, by stamp
  std::vector<std::string> stamps;

 private:
  bool keep_going() {
    cluster_.progress();
    return stop_signal() == 0;
  }

  PreparedCase view_of(const PackedCase& prepared) {
    return {prepared.geometry.extent,
            [&prepared](const Box& box, Half* image) {
              copy_channels(prepared.image, prepared.geometry.extent, box, image);
            },
            [this] { return keep_going(); }};
  }

  void classify(const CaseFiles& files, Scan scan) {
    const std::string stamp = concat(stamp_for(scan), " case ", checksum(files.name));
    std::vector<float>& probabilities = earlier[stamp];
    const bool is_known = std::ssize(probabilities) == plan_.network.classes;
    if (!is_known)
      probabilities =
          predictor_.classify(view_of(prepare_image(std::move(scan), files.images.front(), plan_)));
    ++(is_known ? counts.kept : counts.written);
    table.cases.push_back(files.name);
    stamps.push_back(stamp);
    for (const float probability : probabilities) {
      table.probabilities.push_back(probability);
      stamps.back() += concat('\t', std::setprecision(9), probability);
    }
  }

  void segment(const CaseFiles& files, Scan scan) {
    const Path mask_file = output_of(options_, files);
    const Path maps_file = options_.output / "probabilities" / mask_file.filename();
    const std::string stamp = stamp_for(scan);
    const auto is_done = [&](const Path& file) {
      if (peek_nifti(file).description == stamp) return true;
      require(options_.overwrite || !std::filesystem::exists(file), file.string(),
              ": exists, and is not this model's prediction of this scan; choose another folder, "
              "or give --overwrite");
      return false;
    };
    const bool has_maps = !options_.predictor.keeps_probabilities || is_done(maps_file);
    if (is_done(mask_file) && has_maps) {
      ++counts.kept;
      return;
    }
    const NiftiSpace space = scan.space;
    const PackedCase prepared = prepare_image(std::move(scan), files.images.front(), plan_);
    std::optional<Segmented> result = predictor_.segment(prepared.geometry, view_of(prepared));
    if (!result) {
      ++counts.left;
      return;
    }
    if (!has_maps) {
      make_folder(maps_file.parent_path());
      write_nifti(maps_file, std::move(result->probabilities), space, stamp);
    }
    keep_largest_components(result->mask, options_.keep_largest);
    write_mask(mask_file, std::move(result->mask), plan_, space, stamp);
    ++counts.written;
  }

  /// Goes in the header, so that a rerun can tell its own finished work from any other file.
  [[nodiscard]] std::string stamp_for(const Scan& scan) const {
    std::uint32_t content = checksum(scan.grid.steps, checksum(scan.grid.origin));
    for (const Volume<float>& channel : scan.channels) content = checksum(channel.values, content);
    return concat("voxtrain model ", std::hex, models_checksum_, " scan ", content, " mirror ",
                  show_axes(options_.predictor.mirror),
                  options_.predictor.precision == DType::bf16 ? " bf16" : " fp32");
  }

  Cluster& cluster_;
  const DataPlan& plan_;
  const PredictOptions& options_;
  std::uint32_t models_checksum_ = 0;
  Predictor predictor_;
};

/// A table may always grow, as it does once a bad scan is mended.
void write_table(const Path& file, const ClassScores& table, bool overwrite) {
  const std::string text = csv_of(table);
  if (std::filesystem::exists(file) && !overwrite) {
    const std::vector<std::string> lines = split(text, '\n');
    const std::set now(lines.begin(), lines.end());
    require(std::ranges::all_of(split(read_text(file), '\n'),
                                [&](const std::string& line) { return now.contains(line); }),
            file.string(),
            ": exists, and has other predictions than these; choose another folder, or give "
            "--overwrite");
  }
  write_atomically(file, text);
}

}  // namespace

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

  FolderPredictor predictor(cluster, device, models, options);
  const std::string stamped = cluster.from_root([&] {
    return std::filesystem::exists(stamps_file(options)) ? read_text(stamps_file(options)) : "";
  });
  predictor.earlier = parse_stamps(stamped);
  const std::vector<std::string> problems = visit_cases(
      cluster, "predicting", cases, [&](std::size_t index) { predictor.predict(cases[index]); });
  warn_of_each(cluster.gather(predictor.warnings));
  std::array totals{predictor.counts.written, predictor.counts.kept, predictor.counts.left};
  cluster.sum(totals);

  ClassScores table{.cases = cluster.gather(predictor.table.cases),
                    .probabilities = cluster.gather(predictor.table.probabilities)};
  for (const LabelPlan& label : plan.labels) table.classes.push_back(label.name);
  const std::vector<std::string> stamps = cluster.gather(predictor.stamps);
  cluster.on_root([&] {
    if (stamps.empty()) return;
    std::set lines(stamps.begin(), stamps.end());
    for (const std::string& line : split(stamped, '\n')) lines.insert(line);
    write_atomically(stamps_file(options), join(lines, "\n"));
    if (totals[2] == 0) write_table(options.output / class_table_name, table, options.overwrite);
  });
  require<SharedError>(problems.empty(), options.input.string(), ": ", totals[0] + totals[1],
                       " of ", cases.size(), " cases are predicted, but there ",
                       problems.size() == 1 ? "is " : "are ", list_problems(problems));
  return {totals[0], totals[1], totals[2]};
}

}  // namespace voxtrain
