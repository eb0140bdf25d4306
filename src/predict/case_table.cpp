#include "case_table.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/text/encodings.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {
namespace {

constexpr const char* first_titles = "case,confidence";

bool is_such_a_table(const Path& file) {
  return std::filesystem::exists(file) && read_text(file).starts_with(first_titles);
}

/// By title.
using Cells = std::map<std::string, std::string>;

/// By case. Titles that are new are added to `titles`.
std::map<std::string, Cells> read_rows(const Path& file, std::vector<std::string>& titles) {
  if (!is_such_a_table(file)) return {};
  const Table table = parse_table(
      read_text(file), file, [](const std::string& title) { return title == "case"; }, "case");
  std::vector<std::string> own;
  for (const std::string& cell : table.titles) {
    std::string title = from_csv_text(cell);
    if (std::ranges::count(own, title) > 0) title += concat(' ', own.size() + 1);
    if (std::ranges::count(titles, title) == 0) titles.push_back(title);
    own.push_back(title);
  }
  std::map<std::string, Cells> rows;
  for (const Row& row : table.rows) {
    for (std::size_t i = 1; i < own.size(); ++i)
      rows[from_csv_text(row.front())][own[i]] =
          parse_number(row[i]) ? row[i] : csv_text(from_csv_text(row[i]));
  }
  return rows;
}

}  // namespace

void CaseTable::forget(const Path& folder, const std::vector<std::string>& names) {
  const Path file = folder / file_name;
  std::vector<std::string> all;
  const std::map<std::string, Cells> rows = read_rows(file, all);
  CaseTable blank;
  std::ranges::copy_if(all, std::back_inserter(blank.titles), [](const std::string& title) {
    return title.starts_with("volume_") && (title.ends_with("_ml") || title.ends_with("_px"));
  });
  for (const std::string& name : names) {
    if (rows.contains(name_as_utf8(name)))
      blank.add(name, std::vector(1 + blank.titles.size(), std::nanf("")));
  }
  if (blank.cases.empty()) return;
  if (blank.cases.size() == rows.size() && all.size() == 2 + blank.titles.size()) {
    std::filesystem::remove(file);
    return warn(file.string(), ": is from another prediction; it is removed");
  }
  blank.write(folder, true);
  warn(file.string(), ": its numbers for ", some_of(blank.cases),
       " were of other predictions, and are now empty");
}

void CaseTable::check_place(const Path& folder, bool overwrite) {
  const Path file = folder / file_name;
  if (!is_such_a_table(file)) check_replaceable(file, overwrite);
}

void CaseTable::add(const std::string& name, std::span<const float> numbers) {
  cases.push_back(name);
  cells.insert(cells.end(), numbers.begin(), numbers.end());
}

void CaseTable::gather(Cluster& cluster, const CaseTable& own) {
  titles = own.titles;
  append(cases, cluster.gather(own.cases));
  append(cells, cluster.gather(own.cells));
}

void CaseTable::write(const Path& folder, bool keeps_other_cases) const {
  std::vector<std::string> all = split(first_titles, ',');
  for (const std::string& title : titles) all.push_back(name_as_utf8(title));
  const std::size_t columns = all.size() - 1;
  std::map<std::string, Cells> earlier = read_rows(folder / file_name, all);
  std::map<std::string, Cells> rows = keeps_other_cases ? earlier : std::map<std::string, Cells>();
  for (std::size_t row = 0; row < cases.size(); ++row) {
    const std::string name = name_as_utf8(cases[row]);
    Cells& own = rows[name] = earlier[name];
    for (std::size_t i = 0; i < columns; ++i)
      own[all[i + 1]] = csv_number(cells[row * columns + i]);
  }

  std::multimap<double, std::string> lines;
  for (auto& [name, own] : rows) {
    std::string line = csv_text(name);
    for (const std::string& title : std::span(all).subspan(1)) line += ',' + own[title];
    lines.emplace(parse_number(own[all[1]]).value_or(-1), line);
  }
  std::ranges::transform(all, all.begin(), csv_text);
  std::string csv = join(all, ",") + '\n';
  for (const auto& [confidence, line] : lines) csv += line + '\n';
  write_atomically(folder / file_name, csv);
}

}  // namespace voxtrain
