#pragma once

#include <memory>

#include "voxtrain/cases/masks.hpp"
#include "voxtrain/compression/file_stream.hpp"
#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {

struct LoadedCase {
  Scan scan;             ///< with the mask's doubts too
  Volume<Label> labels;  ///< indices, on the scan's grid; empty for a classifier
  std::vector<Segment> unnamed;
  Volume<Label> full_labels;  ///< likewise, if it has a full mask
};

/// Reads and checks a dataset's cases.
class CaseLoader {
 public:
  CaseLoader(const Dataset& dataset, Reading reading);

  LoadedCase load(const CaseFiles& files);

 private:
  const Dataset& dataset_;
  Reading reading_;
  std::unique_ptr<FileStream> stream_;  ///< the TFRecord file that was read last
};

/// Loads a case, and prepares it and its targets.
PackedCase pack_case(CaseLoader& loader, const CaseFiles& files, const DataPlan& plan,
                     Doubts& losses);

}  // namespace voxtrain
