#include "voxtrain/plan/labelling.hpp"
#include <algorithm>

#include "voxtrain/base/error.hpp"

namespace voxtrain {

std::vector<RegionPlan> Labelling::scored() const {
  if (!regions.empty()) return regions;
  std::vector<RegionPlan> each;
  for (const LabelPlan& label : labels) {
    if (label.value != 0) each.push_back({label.name, {label.value}, label.value});
  }
  return each;
}

std::vector<std::string> Labelling::output_names() const {
  std::vector<std::string> names;
  for (const RegionPlan& region : regions) names.push_back(region.name);
  for (std::size_t i = 0; regions.empty() && i < labels.size(); ++i)
    names.push_back(labels[i].name);
  return names;
}

std::size_t find_label(const std::vector<std::string>& names, const std::string& name,
                       const char* option) {
  auto found = std::ranges::find(names, name);
  if (found == names.end() && std::ranges::count(names, plain_name(name), plain_name) == 1)
    found = std::ranges::find(names, plain_name(name), plain_name);
  require<UsageError>(found != names.end(), option, ": no label is named ", name, "; give some of ",
                      some_of(names, 30));
  return found - names.begin();
}

int Labelling::index_of(int value) const {
  const auto found = std::ranges::find(labels, value, &LabelPlan::value);
  require(found != labels.end(), "there is no label ", value);
  return static_cast<int>(found - labels.begin());
}

}  // namespace voxtrain
