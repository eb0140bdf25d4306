#include "stamps.hpp"

#include <set>

#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/text/table.hpp"

namespace voxtrain {
namespace {

constexpr const char* journal_name = ".predictions.stamps";

std::vector<Path> journal_files(const Path& folder) {
  std::vector<Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with(journal_name)) files.push_back(entry.path());
  }
  return files;
}

std::string sealed(const std::string& line) { return concat(line, "\t#", checksum(line)); }

}  // namespace

std::string case_mark(const std::string& name) { return concat(" case ", checksum(name)); }

Journal::Journal(const Path& folder, int rank) : file_(folder / concat(journal_name, '.', rank)) {}

void Journal::add(const std::string& stamp, const std::vector<float>& probabilities) {
  if (!stream_.is_open()) stream_.open(file_, std::ios::app);
  std::string line = stamp;
  for (const float probability : probabilities) line += '\t' + csv_number(probability);
  if (!(stream_ << sealed(line) << '\n' << std::flush))
    fail<WriteError>(file_.string(), ": cannot be written (", system_error_text(),
                     "); check the free space and the folder's permissions");
}

std::string Journal::read(const Path& folder) {
  std::set<std::string> lines;
  for (const Path& file : journal_files(folder)) {
    for (const std::string& line : split(read_text(file), '\n')) {
      if (line == sealed(line.substr(0, line.rfind('\t')))) lines.insert(line);
    }
  }
  return join(lines, "\n");
}

std::string Journal::merge(const Path& folder) {
  std::string lines = read(folder);
  if (!lines.empty()) write_atomically(folder / journal_name, lines);
  for (const Path& file : journal_files(folder)) {
    if (file.filename() != journal_name) std::filesystem::remove(file);
  }
  return lines;
}

Journal::Entries Journal::parse(const std::string& lines) {
  Entries entries;
  for (const std::string& line : split(lines, '\n')) {
    const std::vector<std::string> parts = split(line, '\t');
    std::vector<float> probabilities;
    for (std::size_t i = 1; i + 1 < parts.size(); ++i)
      probabilities.push_back(static_cast<float>(parse_number(parts[i]).value_or(std::nan(""))));
    if (!probabilities.empty()) entries[parts.front()] = std::move(probabilities);
  }
  return entries;
}

std::vector<std::uint8_t> trained_rows(const Path& file, const std::vector<std::string>& cases,
                                       const std::vector<float>& outputs) {
  const Path folder = std::filesystem::absolute(file).parent_path();
  const std::size_t columns = outputs.size() / cases.size();
  // With its probabilities, since the journal may have other models' rows too.
  std::set<std::pair<std::string, std::vector<float>>> trained;
  for (const auto& [stamp, probabilities] : Journal::parse(Journal::read(folder))) {
    if (says_trained(stamp)) trained.emplace(stamp.substr(stamp.rfind(" case ")), probabilities);
  }
  std::vector<std::uint8_t> flags;
  for (std::size_t row = 0; row < cases.size(); ++row) {
    const float* own = &outputs[row * columns];
    flags.push_back(trained.contains({case_mark(cases[row]), {own, own + columns}}) ? 1 : 0);
  }
  return flags;
}

}  // namespace voxtrain
