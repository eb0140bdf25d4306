#include <set>

#include "stamps.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/cluster/launcher.hpp"
#include "voxtrain/image/nifti.hpp"
#include "voxtrain/infer/folders.hpp"
#include "voxtrain/infer/score_files.hpp"
#include "voxtrain/ingest/audit.hpp"

namespace voxtrain {
namespace {

Path output_of(const PredictOptions& options, const CaseFiles& files) {
  return options.output / (files.name + ".nii.gz");
}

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

void write_mask(const Path& file, ValueMask mask, const DataPlan& plan, const NiftiSpace& space,
                const std::string& stamp) {
  if (plan.labels.back().value > 255) return write_nifti(file, std::move(mask), space, stamp);
  Volume<std::uint8_t> narrow(mask.extent);
  std::ranges::copy(std::exchange(mask.values, {}), narrow.values.begin());
  write_nifti(file, std::move(narrow), space, stamp);
}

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

class FolderPredictor {
 public:
  FolderPredictor(Cluster& cluster, Device& device, std::span<const Model> models,
                  const PredictOptions& options)
      : cluster_(cluster),
        models_(models),
        plan_(models.front().plan),
        options_(options),
        journal_(options.output, cluster.rank()),
        predictor_(device, models, options.predictor) {
    for (const Model& model : models) models_checksum_ += model.checksum();
    models_checksum_ = checksum(options.keep_largest, models_checksum_);
  }

  void predict(const CaseFiles& files) {
    if (!keep_going()) {
      ++counts.left;
      return;
    }
    Scan scan = read_images(files, plan_.network.input_channels, options_.regrid);
    Warnings doubts = std::move(scan.warnings);
    for (const std::string& doubt : audit_scan(scan, plan_, models_.front().norms))
      doubts.push_back(concat(files.name, ": ", doubt));
    require(doubts.empty() || !options_.is_strict, join(doubts, "; and "),
            "; correct it, or leave out --strict");
    std::ranges::move(doubts, std::back_inserter(warnings));
    const std::string stamp = stamp_for(scan);
    plan_.network.classifies() ? classify(files, std::move(scan), stamp)
                               : segment(files, std::move(scan), stamp);
    counts.trained_on += says_trained(stamp) ? 1 : 0;
  }

  void finish() { journal_.close(); }

  /// For a case that has failed.
  void warn_of_old_mask(const CaseFiles& files) {
    const Path file = output_of(options_, files);
    if (options_.overwrite && std::filesystem::exists(file))
      warnings.push_back(file.string() + ": is left from before, since its case failed; remove it");
  }

  PredictCounts counts;
  Warnings warnings;
  ClassScores table;
  Journal::Entries earlier;

 private:
  bool keep_going() {
    cluster_.progress();
    if (stop_signal() != 0) cluster_.call_halt();
    return !cluster_.is_halted();
  }

  PreparedCase view_of(const PackedCase& prepared) {
    return {prepared.geometry.extent,
            [&prepared](const Box& box, Half* image) {
              copy_channels(prepared.image, prepared.geometry.extent, box, image);
            },
            [this] { return keep_going(); }};
  }

  void classify(const CaseFiles& files, Scan scan, std::string stamp) {
    stamp += case_mark(files.name);
    std::vector<float>& probabilities = earlier[stamp];
    const bool is_known = std::ssize(probabilities) == plan_.network.classes;
    if (!is_known) {
      probabilities =
          predictor_.classify(view_of(prepare_image(std::move(scan), files.images.front(), plan_)));
      journal_.add(stamp, probabilities);
    }
    ++(is_known ? counts.kept : counts.written);
    table.cases.push_back(files.name);
    std::ranges::copy(probabilities, std::back_inserter(table.probabilities));
  }

  bool is_done(const Path& file, const std::string& stamp) {
    if (peek_nifti(file).description != stamp) {
      require(options_.overwrite || !std::filesystem::exists(file), file.string(),
              ": exists, and is not this model's prediction of this scan; choose another folder, "
              "or give --overwrite");
      return false;
    }
    if (passes_its_checksum(file)) return true;
    warnings.push_back(file.string() + ": was damaged, and is predicted again");
    return false;
  }

  void segment(const CaseFiles& files, Scan scan, const std::string& stamp) {
    const Path mask_file = output_of(options_, files);
    const Path maps_file = options_.output / "probabilities" / mask_file.filename();
    const bool has_maps = !options_.predictor.keeps_probabilities || is_done(maps_file, stamp);
    if (is_done(mask_file, stamp) && has_maps) {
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
    } else if (const std::string other = peek_nifti(maps_file).description;
               other != stamp && other.starts_with(prediction_stamp)) {
      const bool is_gone = options_.overwrite && std::filesystem::remove(maps_file);
      warnings.push_back(concat(maps_file.string(), ": is from another prediction; ",
                                is_gone ? "it is removed" : "remove it"));
    }
    keep_largest_components(result->mask, options_.keep_largest);
    write_mask(mask_file, std::move(result->mask), plan_, space, stamp);
    ++counts.written;
  }

  [[nodiscard]] std::string stamp_for(const Scan& scan) const {
    std::uint32_t content = checksum(scan.grid.steps, checksum(scan.grid.origin));
    for (const Volume<float>& channel : scan.channels) content = checksum(channel.values, content);
    const bool was_trained_on = std::ranges::any_of(
        models_, [hash = hash_of(scan)](const Model& model) { return model.lineage.has(hash); });
    return concat(prediction_stamp, std::hex, models_checksum_, " scan ", content, " mirror ",
                  show_axes(options_.predictor.mirror),
                  options_.predictor.precision == DType::bf16 ? " bf16" : " fp32",
                  was_trained_on ? trained_mark : "");
  }

  Cluster& cluster_;
  std::span<const Model> models_;
  const DataPlan& plan_;
  const PredictOptions& options_;
  Journal journal_;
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
  predictor.earlier = Journal::parse(cluster.from_root([&] {
    // If this run is cut short, the old table must not pass for its result.
    if (options.overwrite && plan.network.classifies())
      std::filesystem::remove(options.output / class_table_name);
    return Journal::merge(options.output);
  }));
  const std::vector<std::string> problems =
      visit_cases(cluster, "predicting", cases, [&](std::size_t index) {
        try {
          predictor.predict(cases[index]);
        } catch (const std::exception&) {
          predictor.warn_of_old_mask(cases[index]);
          throw;
        }
      });
  predictor.finish();
  warn_of_each(cluster.gather(predictor.warnings));
  std::array totals{predictor.counts.written, predictor.counts.kept, predictor.counts.left,
                    predictor.counts.trained_on};
  cluster.sum(totals);

  ClassScores table{.cases = cluster.gather(predictor.table.cases),
                    .probabilities = cluster.gather(predictor.table.probabilities)};
  for (const LabelPlan& label : plan.labels) table.classes.push_back(label.name);
  cluster.on_root([&] {
    if (table.cases.empty()) return;
    Journal::merge(options.output);
    if (totals[2] == 0) write_table(options.output / class_table_name, table, options.overwrite);
  });
  require<SharedError>(problems.empty(), options.input.string(), ": ", totals[0] + totals[1],
                       " of ", cases.size(), " cases are predicted, but there ",
                       problems.size() == 1 ? "is " : "are ", list_problems(problems));
  return {totals[0], totals[1], totals[2], totals[3]};
}

}  // namespace voxtrain
