#include "voxtrain/plan/case_columns.hpp"

#include "voxtrain/base/vectors.hpp"

namespace voxtrain {

void append_columns(CaseColumns& all, std::size_t count, const CaseColumns& more,
                    std::size_t added) {
  for (const auto& [name, cells] : more) {
    all[name].resize(count);
    append(all[name], cells);
  }
  for (auto& [name, cells] : all) cells.resize(count + added);
}

std::map<std::string, std::vector<std::size_t>> rows_by(const CaseColumns& columns,
                                                        const std::string& name) {
  std::map<std::string, std::vector<std::size_t>> rows;
  if (!columns.contains(name)) return rows;
  for (std::size_t row = 0; const std::string& cell : columns.at(name)) rows[cell].push_back(row++);
  return rows;
}

void write_columns(h5::File& file, const std::string& group, const CaseColumns& columns) {
  std::vector<std::string> names;
  std::vector<std::string> all;
  for (const auto& [name, cells] : columns) {
    names.push_back(name);
    append(all, cells);
  }
  if (all.empty()) return;
  file.write(group + "/name", names, {.description = "Columns that scores can be given by"});
  file.write(group + "/value", all, {.description = "For each of those in turn, each case's"});
}

CaseColumns read_columns(const h5::File& file, const std::string& group, std::size_t cases) {
  if (!file.has(group)) return {};
  const std::vector<std::string> names = file.read_texts(group + "/name");
  const std::vector<std::string> all = file.read_texts(group + "/value");
  if (all.size() != names.size() * cases) file.fail_as_damaged(group + " do not match its cases");
  CaseColumns columns;
  for (std::size_t i = 0; i < all.size(); ++i) columns[names[i / cases]].push_back(all[i]);
  return columns;
}

}  // namespace voxtrain
