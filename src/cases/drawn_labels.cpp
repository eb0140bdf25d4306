#include "voxtrain/cases/drawn_labels.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"

namespace voxtrain {
namespace {

std::size_t output_named(const std::string& name, const Labelling& labelling) {
  const std::vector<std::string> names = labelling.output_names();
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find(names, plain_name(name), plain_name);
  if (found != names.end()) return found - names.begin();
  const auto valued = std::ranges::find(labelling.labels, parse_number(name), &LabelPlan::value);
  require(labelling.regions.empty() && valued != labelling.labels.end(), "its labels_drawn has \"",
          abridged(name), "\", and the labels are ", some_of(names, 30),
          "; give some of those with | between them, or name the labels with --dataset-json");
  return valued - labelling.labels.begin();
}

}  // namespace

std::vector<std::string> parse_labels_drawn(const std::string& cell) {
  std::vector<std::string> names;
  for (const std::string& part : split(cell, '|')) names.push_back(trimmed(part));
  std::erase(names, "");
  return names;
}

DrawnLabels listed_labels(const CaseFiles& files, const Labelling& labelling) {
  const auto& names = files.labels_drawn.empty() ? labelling.labels_drawn : files.labels_drawn;
  DrawnLabels listed(labelling.outputs(), names.empty() ? 1 : 0);
  for (const std::string& name : names) listed[output_named(name, labelling)] = 1;
  if (!listed.empty() && labelling.regions.empty()) listed.front() = 1;
  return listed;
}

Labelling expecting_only(const DrawnLabels& listed, Labelling labelling) {
  for (std::size_t output = 0; const std::string& name : labelling.output_names()) {
    if (listed[output++] == 0) labelling.undrawn_structures.push_back(name);
  }
  return labelling;
}

DrawnLabels drawn_in(const Mask& mask, DrawnLabels listed, const Labelling& labelling) {
  for (const std::string& name : mask.undrawn) listed[output_named(name, labelling)] = 0;
  return listed;
}

}  // namespace voxtrain
