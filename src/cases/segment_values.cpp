#include "voxtrain/cases/segment_values.hpp"

#include <algorithm>

namespace voxtrain {

void SegmentValues::add(const std::string& case_name, const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) {
    if (plain_name(segment.name).starts_with("segment ")) continue;  // Slicer's own, for any
    cases_.push_back(case_name);
    names_.push_back(segment.name.starts_with(colour_mark) ? segment.name
                                                           : plain_name(segment.name));
    values_.push_back(segment.value);
  }
}

std::map<std::string, std::string> SegmentValues::conflicts(Cluster& cluster) const {
  const std::vector<std::string> cases = cluster.gather(cases_);
  const std::vector<std::string> names = cluster.gather(names_);
  const std::vector<int> values = cluster.gather(values_);
  std::map<std::string, std::map<int, int>> counts;
  for (std::size_t i = 0; i < cases.size(); ++i) ++counts[names[i]][values[i]];
  std::map<std::string, std::string> found;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const int usual =
        std::ranges::max_element(counts[names[i]], {}, &std::pair<const int, int>::second)->first;
    if (values[i] == usual) continue;
    found.emplace(
        cases[i],
        names[i].starts_with(colour_mark)
            ? concat(cases[i], ": its mask's palette is at odds with other masks' over the ",
                     names[i], "; save the masks in grey, with a value for each label")
            : concat(cases[i], ": its segment \"", names[i], "\" has the value ", values[i],
                     ", and in other masks ", usual,
                     "; give a dataset.json whose labels have the segments' names"));
  }
  return found;
}

}  // namespace voxtrain
