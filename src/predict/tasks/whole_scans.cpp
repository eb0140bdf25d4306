#include "../predictions.hpp"
#include "../stamps.hpp"
#include "voxtrain/scores/answer_scores.hpp"

namespace voxtrain {
namespace {

/// The probability that all that is said of a case is right.
float confidence_in(std::span<const float> outputs, ScoreForm::Shape shape,
                    const std::vector<float>& thresholds) {
  if (shape == ScoreForm::Shape::classes) return std::ranges::max(outputs);
  float all = 1;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    all *= outputs[i] >= (thresholds.empty() ? 0.5F : thresholds[i]) ? outputs[i] : 1 - outputs[i];
  return all;
}

class PredictedRows final : public Predictions {
 public:
  explicit PredictedRows(FolderWork& work)
      : work_(work),
        shape_(part_of<ScoreForm>(work.plan.network.task).shape),
        folder_(work.options.output),
        journal_(folder_, work.cluster.rank()) {
    require<UsageError>(
        shape_ != ScoreForm::Shape::numbers || !work.options.predictor.keeps_uncertainty,
        "--uncertainty needs probabilities, and this model gives numbers; leave it out");
    earlier_ = Journal::parse(work.cluster.from_root([&] {
      // If this run is cut short, the old table must not pass for its result.
      if (work.options.overwrite) std::filesystem::remove(folder_ / class_table_name);
      return Journal::merge(folder_);
    }));
  }

  void add(const CaseFiles& files, Incoming scan) override {
    const std::string stamp = scan.stamp + case_mark(files.name);
    std::vector<float>& probabilities = earlier_[stamp];
    const bool is_known = std::ssize(probabilities) == work_.plan.network.classes;
    if (!is_known) {
      const auto found = work_.predictor.classify(work_.view_of(scan.prepared));
      if (!found) {
        ++work_.counts.left;
        return;
      }
      probabilities = *found;
      journal_.add(stamp, probabilities);
    }
    ++(is_known ? work_.counts.kept : work_.counts.written);
    cases_.push_back(files.name);
    if (work_.options.predictor.keeps_uncertainty)
      work_.confidences.add(
          files.name, std::array{confidence_in(probabilities, shape_, work_.ensemble.thresholds)});
    std::ranges::copy(probabilities, std::back_inserter(outputs_));
  }

  void assist(const PackedCase& prepared) override {
    work_.predictor.classify(work_.view_of(prepared));
  }

  std::optional<Scores> finish() override {
    journal_.close();
    Cluster& cluster = work_.cluster;
    std::vector<std::string> cases = cluster.gather(cases_);
    const std::vector<float> outputs = cluster.gather(outputs_);
    if (cases.empty()) return std::nullopt;
    cluster.on_root([&] { Journal::merge(folder_); });
    return answer_scores(work_.plan.network.task, std::move(cases), label_names(work_.plan.labels),
                         outputs, work_.ensemble.thresholds);
  }

 private:
  FolderWork& work_;
  ScoreForm::Shape shape_;
  Path folder_;
  Journal journal_;
  Journal::Entries earlier_;
  std::vector<std::string> cases_;
  std::vector<float> outputs_;  ///< [case][label]
};

}  // namespace

std::unique_ptr<Predictions> open_rows(FolderWork& work) {
  return std::make_unique<PredictedRows>(work);
}

}  // namespace voxtrain
