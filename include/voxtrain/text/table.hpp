// CSV in both directions, as spreadsheets write and read it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "voxtrain/base/files.hpp"

namespace voxtrain {

using Row = std::vector<std::string>;

struct Table {
  Row header;              ///< in lower case, with '_' for spaces and hyphens
  Row titles;              ///< the header as it was written
  std::vector<Row> rows;   ///< none is empty, and each is as long as the header
  std::vector<int> lines;  ///< where each row starts

  /// -1 if there is none.
  [[nodiscard]] int column(const std::string& name) const;
};

/// Cells are separated by commas, semicolons or tabs, and lose the spaces around them. The header
/// is the first row with a cell that `marks_header`; `wanted` names one, in case there is none.
Table parse_table(std::string_view text, const Path& file,
                  const std::function<bool(const std::string&)>& marks_header,
                  const std::string& wanted, const char* or_else = "");
/// A title as `Table::header` has it.
std::string column_name(const std::string& cell);

/// A cell for a user's text. What a spreadsheet would take for a formula gets an apostrophe.
std::string csv_text(const std::string& text);
/// Undoes that apostrophe.
std::string from_csv_text(const std::string& cell);
/// Empty if it is not finite.
std::string csv_number(double value);

}  // namespace voxtrain
