#pragma once

#include "voxtrain/cases/case_files.hpp"
#include "voxtrain/cases/reading.hpp"
#include "voxtrain/predict/folders.hpp"
#include "voxtrain/store/group_key.hpp"
#include "voxtrain/store/store_task.hpp"
#include "voxtrain/threads/worker.hpp"

namespace voxtrain {

/// A scan that is ready for the network.
struct Incoming {
  ScanPlace place;
  std::string stamp;
  Doubts doubts;
  PackedCase prepared;
};

/// Reads, audits, stamps and prepares the scans of one ensemble.
class Intake {
 public:
  /// With a key, it also knows the patients that were trained on.
  Intake(const Ensemble& ensemble, const PredictOptions& options, std::optional<GroupKey> key);

  [[nodiscard]] std::uint64_t voxels_hash(const CaseFiles& files) const;

  /// Starts on a case that `take` will be asked for next.
  void read_ahead(const CaseFiles& files);
  /// Nothing unless the case was read ahead. That may have failed only for want of memory, so a
  /// failure is left for `take` to meet again.
  std::optional<Incoming> take_if_ready(const CaseFiles& files);
  Incoming take(const CaseFiles& files);

  /// All of a 4-D scan, whose frames are then taken one by one.
  Scan read_frames(const CaseFiles& files);
  Incoming take(const CaseFiles& files, Scan scan);

 private:
  [[nodiscard]] Scan read(const CaseFiles& files) const;
  [[nodiscard]] Incoming prepare(const CaseFiles& files, Scan scan) const;
  [[nodiscard]] std::string stamp_for(const CaseFiles& files, const Scan& scan) const;

  const Ensemble& ensemble_;
  const PredictOptions& options_;
  const DataPlan& plan_;
  Reading reading_;  ///< the options', with what the model asks for
  std::optional<GroupKey> key_;
  std::uint32_t models_checksum_ = 0;
  Threads threads_;
  const CaseFiles* ahead_ = nullptr;
  std::future<Incoming> incoming_;
  Worker reader_;
};

/// Collective. The cases for each ensemble: all of them, or those that it held out. These are known
/// by their names, or else by their voxels.
std::vector<std::vector<CaseFiles>> deal_cases(Cluster& cluster,
                                               const std::vector<CaseFiles>& cases,
                                               std::span<const Ensemble> ensembles,
                                               const PredictOptions& options);

}  // namespace voxtrain
