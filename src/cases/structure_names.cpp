#include "voxtrain/cases/structure_names.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "voxtrain/dicom/contours.hpp"

namespace voxtrain {
namespace {

bool is_same_structure(const std::string& structure, const std::string& name) {
  return std::ranges::count(structure, '+') == std::ranges::count(name, '+') &&
         (plain_name(structure) == plain_name(as_structure_name(name)) ||
          plain_name(structure) == plain_name(name));
}

}  // namespace

std::vector<RegionPlan> paintable(const Labelling& labelling) {
  std::vector<RegionPlan> targets = labelling.scored();
  if (labelling.ignored) targets.push_back({"ignore", {*labelling.ignored}, *labelling.ignored});
  return targets;
}

std::vector<std::size_t> targets_of(const std::string& structure,
                                    std::span<const RegionPlan> targets,
                                    const Labelling& labelling) {
  const auto matches = [&](const std::string& pattern) {
    return pattern.find_first_of("*?") == std::string::npos
               ? is_same_structure(structure, pattern)
               : fnmatch(pattern.c_str(), structure.c_str(), FNM_CASEFOLD | FNM_NOESCAPE) == 0;
  };
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    // "GTV+1" and "GTV-1" are alike but for their punctuation, and each may be a label.
    if (labelling.regions.empty() && targets[i].name == structure) return {i};
    const auto patterns = labelling.structures.find(targets[i].name);
    if (is_same_structure(structure, targets[i].name) ||
        (patterns != labelling.structures.end() && std::ranges::any_of(patterns->second, matches)))
      found.push_back(i);
  }
  return found;
}

}  // namespace voxtrain
