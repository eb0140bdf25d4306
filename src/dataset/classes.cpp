#include "voxtrain/dataset/classes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "voxtrain/base/error.hpp"
#include "voxtrain/graph/samples.hpp"

namespace voxtrain {
namespace {

bool sounds_negative(const std::string& name) {
  constexpr std::array words{"no",      "none",    "false", "negative", "neg",    "normal",
                             "healthy", "control", "cn",    "hc",       "benign", "absent"};
  const std::string text = lower_case(name);
  return std::ranges::count(words, text.substr(0, text.find_first_of(" _-"))) > 0 ||
         text.starts_with("non");
}

/// Empty if the names look like those of classes.
std::string doubt_about(const std::vector<std::string>& names) {
  std::size_t numbers = 0;
  bool has_fractions = false;
  for (std::string name : names) {
    std::ranges::replace(name, ',', '.');
    const std::optional<double> number = parse_number(name);
    numbers += number ? 1 : 0;
    has_fractions = has_fractions || (number && *number != std::floor(*number));
  }
  const bool counts_up = std::ranges::all_of(names, [&](const std::string& name) {
    return parse_number(name) <= static_cast<double>(names.size());
  });
  if (numbers == names.size() && names.size() > 2 &&
      (has_fractions || (names.size() >= 8 && !counts_up)))
    return concat("its classes (", abridged(some_of(names, 5)),
                  ") look like measured numbers, but are learnt as names with no order; name the "
                  "column value to predict a number");
  for (const std::string& name : names) {
    std::string items = name;
    std::ranges::replace_if(
        items, [](char letter) { return std::strchr(";|+&/", letter) != nullptr; }, ',');
    const std::vector<std::string> parts = split(items, ',');
    const auto is_a_class = [&](const std::string& part) {
      return std::ranges::binary_search(names, trimmed(part));
    };
    if (parts.size() > 1 && (name.find_first_of(";|[") != std::string::npos ||
                             (!parts.back().empty() && std::ranges::any_of(parts, is_a_class))))
      return concat("its class \"", abridged(name),
                    "\" looks like a list, but each such text is learnt as a class of its own; "
                    "give each finding a column named finding_NAME, of 0 and 1");
  }
  return {};
}

}  // namespace

std::string class_named_by(const std::string& cell, const Labelling& labelling) {
  const auto named = std::ranges::find(labelling.labels, parse_number(cell), &LabelPlan::value);
  return named == labelling.labels.end() ? cell : named->name;
}

void list_classes(const Path& source, Dataset& dataset) {
  std::map<std::string, int> found;
  for (CaseFiles& files : dataset.cases) {
    files.class_name = class_named_by(files.class_name, dataset.labelling);
    ++found[files.class_name];
  }
  std::vector<std::string> names;
  for (const auto& [name, count] : found) names.push_back(name);
  const std::string doubt = doubt_about(names);
  require(found.size() <= max_classes && found.size() >= 2, source.string(), ": has ", found.size(),
          " different classes; give from 2 to ", max_classes, doubt.empty() ? "" : ". Besides, ",
          doubt, dataset.problems.empty() ? "" : ". It has " + list_problems(dataset.problems));
  if (!doubt.empty()) dataset.doubts.push_back(doubt_about(source, Doubt::labels, doubt));
  std::ranges::stable_partition(names, sounds_negative);
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    const auto named = std::ranges::find(dataset.labelling.labels, name, &LabelPlan::name);
    return named != dataset.labelling.labels.end() ? std::optional<double>(named->value)
                                                   : parse_number(name);
  });
  dataset.labelling = {};
  std::map<std::string, std::string> spellings;
  for (const std::string& name : names) {
    const auto [first, is_new] =
        spellings.emplace(parse_number(name) ? concat(std::hexfloat, parse_number(name).value_or(0))
                                             : lower_case(name),
                          name);
    require(is_new, source.string(), ": has both the classes ", first->second, " and ", name,
            "; spell each class one way");
    if (found[name] == 1 && doubt.empty())
      dataset.doubts.push_back(
          doubt_about(source, Doubt::labels, "only one case has the class \"", name,
                      "\", which training will see as often as any other; check its spelling"));
    dataset.labelling.labels.push_back({name, static_cast<int>(dataset.labelling.labels.size())});
  }
}

}  // namespace voxtrain
