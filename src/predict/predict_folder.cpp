#include <numeric>
#include <set>

#include "predictions.hpp"
#include "stamps.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/base/stopping.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/cases/read_images.hpp"
#include "voxtrain/cases/visit_cases.hpp"
#include "voxtrain/cluster/folder_lock.hpp"
#include "voxtrain/cluster/shared_doubts.hpp"
#include "voxtrain/dataset/exports.hpp"
#include "voxtrain/dataset/find_scans.hpp"
#include "voxtrain/scores/score_files.hpp"

namespace voxtrain {
namespace {

std::vector<CaseFiles> cases_to_predict(const PredictOptions& options,
                                        std::span<const Ensemble> ensembles) {
  const DataPlan& plan = ensembles.front().models.front().plan;
  Doubts passed_over;
  std::vector<CaseFiles> cases = find_scans(options.input, plan.network.input_channels, passed_over,
                                            as_planned(options.reading, plan));
  if (as_planned(options.reading, plan).series.empty())
    expand_exports(cases, options.input, plan.channels, passed_over);
  heed(passed_over, options.scrutiny, options.input);
  for (const CaseFiles& files : cases) {
    for (const Path& own : {files.images.front(), files.mask}) {
      std::error_code absent;
      for (const MaskFormat* format : options.formats)
        require(!std::filesystem::equivalent(output_of(options, files, *format), own, absent),
                own.string(),
                ": would be replaced by its own prediction; choose another output folder");
    }
  }
  return cases;
}

/// On every rank of the case's team.
void for_each_frame(const CaseFiles& files, FolderWork& work, Intake& intake,
                    const std::function<void(const CaseFiles&, Incoming)>& visit) {
  Scan all = intake.read_frames(files);
  std::vector<Volume<float>> channels = std::exchange(all.channels, {});
  const std::size_t each = channels.size() / std::exchange(all.frames, 1);
  const std::size_t colours = all.is_picture && files.images.size() == 1 && each == 3 ? 3 : 1;
  for (std::size_t i = 0; i < channels.size() / colours && work.team->agree() > 0; ++i) {
    CaseFiles own = files;
    own.name += "_frame-" + zero_padded(static_cast<std::int64_t>(i), 3);
    Scan frame = all;
    all.doubts.clear();
    std::ranges::move(std::span(channels).subspan(i * colours, colours),
                      std::back_inserter(frame.channels));
    if (i < all.series.size()) frame.series = {all.series[i]};
    work.team->share([&] {
      fit_channels(frame, work.plan.network.input_channels, files.images.front());
      visit(own, intake.take(own, std::move(frame)));
    });
  }
}

/// Each replica has a run of the cases to itself. Those that do not go round are shared by teams.
/// `visit` is also given this rank's next case, if there is one.
std::vector<std::string> visit_in_teams(
    FolderWork& work, const std::vector<CaseFiles>& cases,
    const std::function<void(const CaseFiles&, const CaseFiles*)>& visit) {
  Cluster& cluster = work.cluster;
  const std::size_t each = cases.size() / cluster.replicas();
  const std::size_t unshared = each * cluster.replicas();
  const auto shared = static_cast<int>(cases.size() - unshared);
  Team alone(cluster);
  Team together(cluster, shared > 0 ? shared : cluster.replicas());
  std::vector<std::size_t> mine(each);
  std::iota(mine.begin(), mine.end(), each * cluster.replica());
  if (shared > 0) mine.push_back(unshared + together.index());

  const auto team_of = [&](std::size_t index) {
    return work.team = index < unshared ? &alone : &together;
  };
  return visit_own_cases(
      cluster, "predicting", cases, mine,
      [&](std::size_t index) {
        const auto next = std::ranges::upper_bound(mine, index);
        team_of(index)->share(
            [&] { visit(cases[index], next != mine.end() ? &cases[*next] : nullptr); });
      },
      [&](std::size_t index) { team_of(index)->share([] {}); });
}

/// A table may always grow, as it does once a bad scan is mended.
void write_table(const Path& file, const Scores& table, bool overwrite) {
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

/// What all ranks have made of the cases so far.
struct Harvest {
  std::array<std::int64_t, 4> counts{};  ///< as in `PredictCounts`
  std::vector<std::string> problems;
  std::optional<Scores> table;
  CaseTable confidences;
  std::vector<std::string> rewritten;
};

void predict_with(Ensemble& ensemble, Cluster& cluster, Device& device,
                  const std::vector<CaseFiles>& cases, const PredictOptions& options,
                  Harvest& harvest) {
  if (cases.empty()) return;
  const std::span<const Model> models(ensemble.models);
  const DataPlan& plan = models.front().plan;
  PredictorOptions how = options.predictor;
  how.mirror = ensemble.mirror;

  if (!ensemble.predictor) {
    divide_for_prediction(cluster, device, models, how.precision, options.split);
    ensemble.predictor =
        cluster.together([&] { return std::make_unique<Predictor>(device, cluster, models, how); });
  }
  FolderWork work{cluster, plan, options, ensemble, *ensemble.predictor};
  const TaskTraits& task = traits_of(plan.network.task);
  require<SharedError>(task.has_labels,
                       "the model is only pre-trained, and predicts nothing; train on labelled "
                       "cases with --init-from it");
  const auto predictions = task.is_dense ? open_masks(work) : open_rows(work);
  PredictCounts& counts = work.counts;
  const bool knows_patients =
      std::ranges::any_of(models,
                          [](const Model& model) { return !model.lineage.group_keys.empty(); }) &&
      std::ranges::any_of(cases, [](const CaseFiles& files) { return !files.group.empty(); });
  Intake intake(ensemble, options, knows_patients ? GroupKey::if_any(cluster) : std::nullopt);
  const auto predict = [&](const CaseFiles& files, Incoming scan, const CaseFiles* next = nullptr) {
    const bool overlaps = has_room_to_overlap(scan.prepared.geometry, plan, cluster.node_size());
    if (overlaps && next != nullptr) intake.read_ahead(*next);
    if (!work.team->leads()) return predictions->assist(scan.prepared);
    append(work.doubts, scan.doubts);
    const bool was_trained_on = says_trained(scan.stamp);
    predictions->add(files, std::move(scan));
    counts.trained_on += was_trained_on ? 1 : 0;
    if (!overlaps) predictions->settle();
  };
  const std::vector<std::string> problems =
      visit_in_teams(work, cases, [&](const CaseFiles& files, const CaseFiles* next) {
        try {
          if (!work.keep_going()) {
            counts.left += work.team->leads() ? 1 : 0;
          } else if (options.each_frame) {
            for_each_frame(files, work, intake, predict);
          } else if (std::optional<Incoming> scan = intake.take_if_ready(files)) {
            predict(files, std::move(*scan), next);
          } else {
            predictions->settle();
            predict(files, intake.take(files), next);
          }
        } catch (const std::exception&) {
          if (work.team->leads()) predictions->note_failure(files);
          throw;
        }
      });
  cluster.together([&] { predictions->settle(); });
  tell(gather_doubts(cluster, work.doubts));
  for (const std::string& line : cluster.gather(work.dropped)) note(line);
  std::array totals{counts.written, counts.kept, counts.left, counts.trained_on};
  cluster.sum(totals);
  std::ranges::transform(harvest.counts, totals, harvest.counts.begin(), std::plus{});
  append(harvest.problems, problems);
  append(harvest.problems, cluster.gather(work.problems));
  append(harvest.rewritten, cluster.gather(work.rewritten));
  harvest.confidences.gather(cluster, work.confidences);
  if (std::optional<Scores> rows = predictions->finish(); rows && harvest.table) {
    pool(*harvest.table, *rows);
  } else if (rows) {
    harvest.table = std::move(rows);
  }
}

}  // namespace

Path output_of(const PredictOptions& options, const CaseFiles& files, const MaskFormat& format) {
  return options.output / (files.name + format.ending());
}

bool FolderWork::keep_going() const {
  cluster.progress();
  if (StopScope::is_requested()) cluster.call_halt();
  return !cluster.is_halted();
}

PreparedCase FolderWork::view_of(const PackedCase& prepared) const {
  return {prepared.geometry.extent,
          [&prepared](const Box& box, Half* image) {
            copy_channels(prepared.image, prepared.geometry.extent, box, image);
          },
          [this] { return keep_going(); }, team};
}

PredictCounts predict_folder(Cluster& cluster, Device& device, std::span<Ensemble> ensembles,
                             const PredictOptions& options) {
  const DataPlan& plan = ensembles.front().models.front().plan;
  const bool takes_colours = plan.are_pictures && plan.channels.size() == 3;
  require<UsageError>(!options.each_frame || plan.channels.size() == 1 || takes_colours,
                      "--each-frame needs a model of one channel or of colour pictures, and this "
                      "has ",
                      plan.channels.size());
  std::vector<CaseFiles> cases;
  std::optional<FolderLock> lock;
  cluster.on_root([&] {
    cases = cases_to_predict(options, ensembles);
    if (options.predictor.keeps_uncertainty)
      CaseTable::check_place(options.output, options.overwrite);
    lock.emplace(options.output);
  });
  cases = gather_cases(cluster, cases);

  const BufferReuse reuse(available_memory() / cluster.node_size() / 8);
  Harvest harvest;
  std::size_t count = 0;
  for (std::size_t i = 0; const auto& own : deal_cases(cluster, cases, ensembles, options)) {
    Ensemble& ensemble = ensembles[i++];
    predict_with(ensemble, cluster, device, own, options, harvest);
    if (ensemble.cases) ensemble.predictor.reset();
    count += own.size();
  }
  const auto [written, kept, left, trained_on] = harvest.counts;
  if (options.overwrite && written > 0 && !options.predictor.keeps_uncertainty)
    cluster.on_root([&] {
      CaseTable::forget(options.output, harvest.table ? harvest.table->cases : harvest.rewritten);
    });
  // A table of only some cases must not pass for the result.
  if (left == 0) {
    cluster.on_root([&] {
      if (harvest.table)
        write_table(options.output / class_table_name, *harvest.table, options.overwrite);
      if (!harvest.confidences.cases.empty())
        harvest.confidences.write(options.output, !harvest.table);
    });
  }
  require<SharedError>(harvest.problems.empty(), options.input.string(), ": ", written + kept,
                       " of ", count, " cases are predicted, but there ",
                       harvest.problems.size() == 1 ? "is " : "are ",
                       list_problems(harvest.problems));
  return {written, kept, left, trained_on};
}

}  // namespace voxtrain
