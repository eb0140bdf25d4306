// Cases as tf.train.Example records.
#pragma once

#include "voxtrain/compression/file_stream.hpp"
#include "voxtrain/dataset/dataset.hpp"

namespace voxtrain {

/// Adds the cases of one of the dataset's `record_files`, and checks every record's checksums.
void list_records(const Path& file, const RecordLayout& layout, Dataset& found,
                  const KeepAlive& keep_alive);

struct RecordCase {
  Scan image;
  Scan mask;  ///< without channels if there is none
};

/// `stream` is the case's file. Reading its cases in order spares a gzip file's being read twice.
RecordCase read_record_case(FileStream& stream, const CaseFiles& files, const RecordLayout& layout);

}  // namespace voxtrain
