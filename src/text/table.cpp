#include "voxtrain/text/table.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <optional>

#include "voxtrain/base/error.hpp"
#include "voxtrain/text/encodings.hpp"

namespace voxtrain {
namespace {

/// Reads rows as RFC 4180 writes them, with any line ending.
class RowReader {
 public:
  RowReader(std::string_view text, char separator, const Path& file)
      : rest_(text), separator_(separator), file_(&file) {}

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }

  Row next() {
    Row row;
    do {
      constexpr std::size_t most_columns = 100'000;
      if (row.size() == most_columns)
        fail(file_->string(), ": line ", line, " has over ", most_columns,
             " cells; remove the columns that are not needed");
      row.push_back(trimmed(cell()));
    } while (skip(separator_));
    skip('\r');
    skip('\n');
    ++line;
    return row;
  }

  int line = 1;
  bool ended_in_quotes = false;

 private:
  bool skip(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string cell() {
    while (skip(' ')) continue;
    std::string text;
    for (bool quoted = skip('"'); quoted;) {
      const std::string_view part = take_until("\"");
      line += static_cast<int>(std::ranges::count(part, '\n'));
      text += part;
      ended_in_quotes = !skip('"');
      quoted = skip('"');
      if (quoted) text += '"';
    }
    return text += take_until(std::string{separator_, '\r', '\n'});
  }

  std::string_view rest_;
  char separator_;
  const Path* file_;
};

Table read_rows(RowReader& reader, const Row& header, const Path& file) {
  Table table{header, header};
  std::ranges::transform(header, table.header.begin(), column_name);
  while (reader.has_more()) {
    const int line = reader.line;
    Row row = reader.next();
    require(!reader.ended_in_quotes, file.string(), ": line ", line,
            " opens a quote that is never closed; close it");
    while (!row.empty() && row.back().empty()) row.pop_back();
    if (row.empty()) continue;
    require(row.size() <= table.header.size(), file.string(), ": line ", line, " has ", row.size(),
            " cells under a header of ", table.header.size(),
            "; put quotes around cells that hold the separator");
    row.resize(table.header.size());
    table.rows.push_back(std::move(row));
    table.lines.push_back(line);
    constexpr std::size_t most_cells = 50'000'000;
    require(table.rows.size() * table.header.size() <= most_cells, file.string(), ": has over ",
            most_cells, " cells; remove the columns that are not needed");
  }
  return table;
}

bool looks_like_a_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of("' ");
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

}  // namespace

std::string column_name(const std::string& cell) {
  std::string name = lower_case(cell);
  std::erase(name, '\r');
  std::ranges::replace_if(
      name, [](char letter) { return letter == ' ' || letter == '-' || letter == '\n'; }, '_');
  return name;
}

int Table::column(const std::string& name) const {
  const auto found = std::ranges::find(header, name);
  return found == header.end() ? -1 : static_cast<int>(found - header.begin());
}

Table parse_table(std::string_view text, const Path& file,
                  const std::function<bool(const std::string&)>& marks_header,
                  const std::string& wanted, const char* or_else) {
  constexpr int most_lines_above = 100;
  // The separator is the one that cuts the header into the most cells.
  std::optional<RowReader> best;
  Row header;
  for (const char separator : {',', ';', '\t'}) {
    for (RowReader reader(text, separator, file);
         reader.has_more() && reader.line <= most_lines_above;) {
      Row row = reader.next();
      if (std::ranges::none_of(row, marks_header, column_name) || row.size() <= header.size())
        continue;
      header = std::move(row);
      best = reader;
      if (header.size() > 1) break;  // a single cell may be only a title
    }
  }
  if (!best)
    fail(file.string(), ": has no header with a column named ", wanted, "; add one above the rows",
         or_else);
  return read_rows(*best, header, file);
}

std::string csv_text(const std::string& text) {
  std::string cell = (looks_like_a_formula(text) ? "'" : "") + name_as_utf8(text);
  if (cell.find_first_of(",;\"\t\r\n") == std::string::npos) return cell;
  return concat(std::quoted(cell, '"', '"'));
}

std::string from_csv_text(const std::string& cell) {
  return cell.starts_with('\'') && looks_like_a_formula(cell) ? cell.substr(1) : cell;
}

std::string csv_number(double value) {
  return std::isfinite(value) ? concat(std::setprecision(9), value) : "";
}

}  // namespace voxtrain
