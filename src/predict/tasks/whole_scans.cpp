#include <set>

#include "../evaluate.hpp"
#include "../stamps.hpp"
#include "voxtrain/predict/predict_task.hpp"
#include "voxtrain/scores/score_files.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {
namespace {

/// Makes a table without truths of some cases and their outputs.
using Tabulate = Scores (*)(AnswerTable, const Ensemble&);
/// The probability that all that is said of a case is right.
using Confidence = float (*)(std::span<const float>, const Ensemble&);

class PredictedRows final : public Predictions {
 public:
  PredictedRows(FolderWork& work, Tabulate tabulate, Confidence confidence = nullptr)
      : work_(work),
        tabulate_(tabulate),
        confidence_(confidence),
        folder_(work.options.output),
        journal_(folder_, work.cluster.rank()) {
    require<UsageError>(
        confidence != nullptr || !work.options.predictor.keeps_uncertainty,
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
    table_.cases.push_back(files.name);
    if (work_.options.predictor.keeps_uncertainty)
      work_.confidences.add(files.name, std::array{confidence_(probabilities, work_.ensemble)});
    std::ranges::copy(probabilities, std::back_inserter(table_.predicted));
  }

  void assist(const PackedCase& prepared) override {
    work_.predictor.classify(work_.view_of(prepared));
  }

  std::optional<Scores> finish() override {
    journal_.close();
    Cluster& cluster = work_.cluster;
    std::vector<std::string> cases = cluster.gather(table_.cases);
    const auto all =
        AnswerTable::of(std::move(cases), work_.plan, cluster.gather(table_.predicted));
    if (all.cases.empty()) return std::nullopt;
    cluster.on_root([&] { Journal::merge(folder_); });
    return tabulate_(all, work_.ensemble);
  }

 private:
  FolderWork& work_;
  Tabulate tabulate_;
  Confidence confidence_;
  Path folder_;
  Journal journal_;
  Journal::Entries earlier_;
  AnswerTable table_;
};

/// Collective.
template <class Evaluate>
Scores evaluate_table(Cluster& cluster, const EvaluateOptions& options, const Evaluate& evaluate) {
  const Path table =
      cluster.from_root([&] { return class_table_in(options.predictions).string(); });
  return cluster.together([&] { return evaluate(table, options); });
}

class InferredClasses final : public PredictTask {
  Metric headline() const override { return ClassScores::metrics[ClassScores::auc]; }

  std::unique_ptr<Predictions> open_predictions(FolderWork& work) const override {
    return std::make_unique<PredictedRows>(
        work,
        [](AnswerTable table, const Ensemble& /*ensemble*/) -> Scores {
          return ClassScores{
              std::move(table.cases), std::move(table.labels), {}, std::move(table.predicted)};
        },
        [](std::span<const float> classes, const Ensemble& /*ensemble*/) {
          return std::ranges::max(classes);
        });
  }

  Scores evaluate(Cluster& cluster, const Labelling& labelling,
                  const EvaluateOptions& options) const override {
    return evaluate_table(cluster, options,
                          [&](const Path& table, const EvaluateOptions& /*same*/) {
                            return evaluate_classes(table, labelling, options);
                          });
  }

  std::optional<Scores> read_scores(const h5::File& file, const std::string& group) const override {
    return read_class_scores(file, group);
  }
};

class InferredFindings final : public PredictTask {
  Metric headline() const override { return FindingScores::metrics.front(); }

  std::unique_ptr<Predictions> open_predictions(FolderWork& work) const override {
    return std::make_unique<PredictedRows>(
        work,
        [](AnswerTable table, const Ensemble& ensemble) -> Scores {
          FindingScores scores{std::move(table)};
          scores.apply(ensemble.thresholds);
          return scores;
        },
        [](std::span<const float> findings, const Ensemble& ensemble) {
          float all = 1;
          for (std::size_t i = 0; i < findings.size(); ++i) {
            const bool is_found =
                findings[i] >= (ensemble.thresholds.empty() ? 0.5F : ensemble.thresholds[i]);
            all *= is_found ? findings[i] : 1 - findings[i];
          }
          return all;
        });
  }

  Scores evaluate(Cluster& cluster, const Labelling& /*labelling*/,
                  const EvaluateOptions& options) const override {
    return evaluate_table(cluster, options, evaluate_findings);
  }

  std::optional<Scores> read_scores(const h5::File& file, const std::string& group) const override {
    return read_finding_scores(file, group);
  }
};

class InferredNumbers final : public PredictTask {
  Metric headline() const override { return ValueScores::metrics.front(); }

  std::unique_ptr<Predictions> open_predictions(FolderWork& work) const override {
    return std::make_unique<PredictedRows>(
        work, [](AnswerTable table, const Ensemble& /*ensemble*/) -> Scores {
          return ValueScores{std::move(table)};
        });
  }

  Scores evaluate(Cluster& cluster, const Labelling& /*labelling*/,
                  const EvaluateOptions& options) const override {
    return evaluate_table(cluster, options, evaluate_values);
  }

  std::optional<Scores> read_scores(const h5::File& file, const std::string& group) const override {
    return read_value_scores(file, group);
  }
};

}  // namespace

const PredictTask& PredictTask::of(tasks::Classification /*task*/) {
  static const InferredClasses part;
  return part;
}

const PredictTask& PredictTask::of(tasks::Findings /*task*/) {
  static const InferredFindings part;
  return part;
}

const PredictTask& PredictTask::of(tasks::Regression /*task*/) {
  static const InferredNumbers part;
  return part;
}

}  // namespace voxtrain
