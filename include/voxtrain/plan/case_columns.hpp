// What a manifest says of its cases besides their files, such as the site. Scores are given by it.
#pragma once

#include <map>

#include "voxtrain/h5/file.hpp"

namespace voxtrain {

/// By a column's name, a cell for each case.
using CaseColumns = std::map<std::string, std::vector<std::string>>;

/// It names the dataset that each case came from.
constexpr const char* source_column = "source";

/// `all` is of `count` cases, and `more` of `added`. The cells that either lacks are empty.
void append_columns(CaseColumns& all, std::size_t count, const CaseColumns& more,
                    std::size_t added);

/// The rows that have each value of a column. Empty if there is no such column.
std::map<std::string, std::vector<std::size_t>> rows_by(const CaseColumns& columns,
                                                        const std::string& name);

void write_columns(h5::File& file, const std::string& group, const CaseColumns& columns);
CaseColumns read_columns(const h5::File& file, const std::string& group, std::size_t cases);

}  // namespace voxtrain
