#include "case_table.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "voxtrain/base/log.hpp"
#include "voxtrain/base/table.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

constexpr const char* first_titles = "case,confidence";

bool is_such_a_table(const Path& file) {
  return std::filesystem::exists(file) && read_text(file).starts_with(first_titles);
}

void warn_of_other_cases(const Path& file, const std::vector<std::string>& cases) {
  if (!is_such_a_table(file)) return;
  const std::set kept(cases.begin(), cases.end());
  const Table earlier = parse_table(
      read_text(file), file, [](const std::string& title) { return title == "case"; }, "case");
  const auto others = std::ranges::count_if(
      earlier.rows, [&](const Row& row) { return !kept.contains(from_csv_text(row.front())); });
  if (others > 0)
    warn(file.string(), ": loses the rows of ", counted(others, "earlier case"),
         "; to rank them together, predict all the scans in one command");
}

}  // namespace

void CaseTable::remove_stale(const Path& folder) {
  const Path file = folder / file_name;
  if (is_such_a_table(file) && std::filesystem::remove(file))
    warn(file.string(), ": is from another prediction; it is removed");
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

void CaseTable::write(const Path& folder) const {
  const std::size_t columns = 1 + titles.size();
  std::vector<std::size_t> order(cases.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t row) { return std::tie(cells[row * columns], cases[row]); });
  std::string csv = first_titles;
  for (const std::string& title : titles) csv += ',' + csv_text(title);
  for (const std::size_t row : order) {
    csv += '\n' + csv_text(cases[row]);
    for (const float cell : std::span(cells).subspan(row * columns, columns))
      csv += ',' + csv_number(cell);
  }
  warn_of_other_cases(folder / file_name, cases);
  write_atomically(folder / file_name, csv + '\n');
}

}  // namespace voxtrain
