#pragma once

#include <string>

#include "voxtrain/base/files.hpp"

namespace voxtrain {

/// The first sheet of an .xlsx file, as a spreadsheet would save it as CSV: a line for each row.
/// A cell that is merged over several rows is in each. `sheets` gets the visible ones' names.
std::string first_sheet_as_csv(const Path& file, std::vector<std::string>* sheets);
bool is_workbook(const Path& file);

/// Stands for the result of a formula that no spreadsheet has worked out.
constexpr std::string_view unworked_formula = "#FORMULA!";

}  // namespace voxtrain
