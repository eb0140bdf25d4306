#include "case_table.hpp"

#include <algorithm>
#include <numeric>

#include "voxtrain/base/table.hpp"
#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

constexpr const char* first_titles = "case,confidence";

}  // namespace

void CaseTable::check_place(const Path& folder, bool overwrite) {
  const Path file = folder / file_name;
  if (std::filesystem::exists(file) && !read_text(file).starts_with(first_titles))
    check_replaceable(file, overwrite);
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
  write_atomically(folder / file_name, csv + '\n');
}

}  // namespace voxtrain
