#pragma once

#include <memory>

#include "voxtrain/cases/drawn_labels.hpp"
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
  DrawnLabels drawn;          ///< empty for a classifier
  DrawnLabels drawn_in_reference;
};

/// Reads and checks a dataset's cases.
class CaseLoader {
 public:
  CaseLoader(const Dataset& dataset, Reading reading);

  LoadedCase load(const CaseFiles& files);

 private:
  void load_masks(LoadedCase& loaded, const CaseFiles& files, const Source& source,
                  Scan record_mask) const;

  const Dataset& dataset_;
  Source own_;  ///< for a dataset that has no others
  Reading reading_;
  std::unique_ptr<FileStream> stream_;  ///< the TFRecord file that was read last
};

/// Loads a case, and prepares it and its targets.
PackedCase pack_case(CaseLoader& loader, const CaseFiles& files, const DataPlan& plan,
                     Doubts& losses);

}  // namespace voxtrain
