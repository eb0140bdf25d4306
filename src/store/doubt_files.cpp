#include "voxtrain/store/index.hpp"

#include <algorithm>

#include "voxtrain/base/vectors.hpp"

namespace voxtrain {
namespace {

Doubt from_line(const std::string& line, const std::set<std::string>& known) {
  const std::size_t end = line.find(": ");
  std::vector<std::string> names = split(line.substr(0, end), ',');
  std::ranges::transform(names, names.begin(), trimmed);
  if (end == std::string::npos ||
      std::ranges::none_of(names, [&](const std::string& name) { return known.contains(name); }))
    return doubt_of({}, Doubt::other, line);
  return doubt_of(names, Doubt::other, line.substr(end + 2));
}

}  // namespace

void write_doubts(h5::File& file, const std::string& lines, const Doubts& doubts) {
  file.write(lines, lines_of(doubts), {.description = "What `pack` found doubtful"});
  if (doubts.empty()) return;
  std::vector<std::string> kinds;
  std::vector<std::string> texts;
  std::vector<std::string> cases;
  std::vector<std::uint64_t> counts;
  for (const Doubt& doubt : doubts) {
    kinds.emplace_back(doubt.name());
    texts.push_back(Doubt{doubt.kind, doubt.file, doubt.text}.line());
    counts.push_back(doubt.cases.size());
    append(cases, doubt.cases);
  }
  file.write("doubts/kind", kinds, {.description = "As --allow names it"});
  file.write("doubts/text", texts, {.description = "What is doubtful"});
  file.write("doubts/case_count", counts, {.description = "How many cases have each doubt"});
  file.write("doubts/cases", cases, {.description = "Each doubt's, end to end"});
}

Doubts read_doubts(const h5::File& file, const std::string& lines,
                   const std::vector<std::string>& cases) {
  Doubts doubts;
  if (!file.has("doubts")) {
    if (!file.has(lines)) return doubts;
    const std::set known(cases.begin(), cases.end());
    for (const std::string& line : file.read_texts(lines)) doubts.push_back(from_line(line, known));
    return doubts;
  }
  const std::vector<std::string> kinds = file.read_texts("doubts/kind");
  const std::vector<std::string> texts = file.read_texts("doubts/text");
  const std::vector<std::string> names = file.read_texts("doubts/cases");
  std::span left(names);
  for (const std::uint64_t count : file.read<std::uint64_t>("doubts/case_count")) {
    const std::size_t i = doubts.size();
    if (i >= kinds.size() || i >= texts.size() || count > left.size())
      file.fail_as_damaged("its table of doubts makes no sense");
    doubts.push_back(doubt_of({left.begin(), left.first(count).end()},
                              Doubt::kind_named(kinds[i]).value_or(Doubt::other), texts[i]));
    left = left.subspan(count);
  }
  return doubts;
}

}  // namespace voxtrain
