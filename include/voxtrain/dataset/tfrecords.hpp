// Cases as tf.train.Example records.
#pragma once

#include <variant>

#include "voxtrain/dataset/dataset.hpp"
#include "voxtrain/image/file_stream.hpp"
#include "voxtrain/image/scan.hpp"

namespace voxtrain {

/// Which features hold what. A name is empty if no feature does.
struct RecordLayout {
  struct Voxels {
    std::string feature;
    std::string type;  ///< of raw bytes; without it, bytes are a serialised tensor
  };
  /// A constant, or all the numbers of a feature.
  using Number = std::variant<double, std::string>;

  std::string files;  ///< a pattern
  Voxels image;
  Voxels mask;
  std::string class_feature;
  std::string case_feature;
  std::string group_feature;
  std::vector<Number> shape;
  std::vector<Number> spacing;
  std::string axes;  ///< slowest first
};

/// Collective. The ranks share the files, and check every record's checksums.
void list_records(Cluster& cluster, const Path& folder, Dataset& dataset);

struct RecordCase {
  Scan image;
  Scan mask;  ///< without channels if there is none
};

/// `stream` is the case's file. Reading its cases in order spares a gzip file's being read twice.
RecordCase read_record_case(FileStream& stream, const CaseFiles& files, const RecordLayout& layout);

}  // namespace voxtrain
