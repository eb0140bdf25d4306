// A manifest's columns that go by many names: the patient, and the side of a split.
#pragma once

#include "voxtrain/base/doubts.hpp"
#include "voxtrain/cases/reading.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {

enum class Side : std::uint8_t { unknown, train, validation, test };

Side side_named(const std::string& cell);

/// The one named group, or else one of patients; -1 if there is none.
int group_column(const Table& table, const Path& file, Doubts& doubts);

/// The one that says train, val or test; -1 if there is none.
int split_column(const Table& table, const Path& file, Doubts& doubts);

/// Those that hold something to learn, and would not be read.
Doubts unread_targets(const Table& table, const Path& file);

/// Gives the columns that `--column` names the headers that they stand for.
void rename_columns(Table& table, const Path& file, const Reading& reading);
/// Of the columns that are not `used`, those whose cells many patients share, such as a site. The
/// others could give a patient away, and are never stored.
std::vector<int> shared_columns(const Table& table, const std::vector<int>& used, int group);

/// A note of those that have anything in them.
Doubts unused_columns(const Table& table, const Path& file, const std::vector<int>& used);

}  // namespace voxtrain
