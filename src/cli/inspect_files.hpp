// What `inspect` says of files that came from elsewhere.
#pragma once

#include "voxtrain/cases/reading.hpp"
#include "voxtrain/dicom/archive.hpp"
#include "voxtrain/plan/json.hpp"

namespace voxtrain {

/// The same facts for a person and for a program.
struct Description {
  std::string text;
  Json json;
  Doubts doubts;
};

Description describe_scan(const Path& file, const Reading& reading);
Description describe_contours(const Path& file);
/// With the manifest that would use them.
Description describe_arrays(const Path& file, ArrayReader& arrays);
/// Its text is the manifest, unless that is meant for the file `output`.
Description describe_export(const std::vector<ExportedSeries>& all,
                            const std::vector<std::string>& channels, const Path& output,
                            Doubts doubts);

}  // namespace voxtrain
