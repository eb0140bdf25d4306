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

int Labelling::index_of(int value) const {
  const auto found = std::ranges::find(labels, value, &LabelPlan::value);
  require(found != labels.end(), "there is no label ", value);
  return static_cast<int>(found - labels.begin());
}

}  // namespace voxtrain
