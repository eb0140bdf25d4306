// From a mask's file to the indices of its labels.
#include <algorithm>

#include "voxtrain/cases/cases.hpp"

namespace voxtrain {

Mask read_mask(const Path& file, const Labelling& labelling, const ScanPlace* scan,
               const Reading& reading) {
  for (const MaskFormat* format : {&dicom_segmentations(), &label_volumes()}) {
    if (format->holds(file)) return format->read(file, labelling, scan, reading);
  }
  fail(file.string(), ": is in no format of masks that is read; export it as NIfTI");
}

std::string sealed_stamp(const std::string& stamp, std::uint32_t seal) {
  return stamp.empty() ? stamp : concat(stamp, " #", std::hex, seal);
}

std::string without_seal(const std::string& description) {
  return description.substr(0, description.find(" #"));
}

bool is_bare_prediction(const Mask& mask) {
  const std::string stamp = without_seal(mask.description);
  return stamp.starts_with(prediction_stamp) &&
         (stamp == mask.description || dicom_segmentations().holds(mask.file) ||
          mask.description == sealed_stamp(stamp, checksum(mask.values.values)));
}

Volume<Label> label_indices(const Mask& mask, const Labelling& labelling) {
  constexpr int undeclared = -1;
  std::vector<std::int16_t> index_of(max_label_value + 1, undeclared);
  for (std::size_t index = 0; index < labelling.labels.size(); ++index)
    index_of[labelling.labels[index].value] = static_cast<std::int16_t>(index);
  if (labelling.ignored) index_of[*labelling.ignored] = ignored_label;
  const auto& values = mask.values.values;
  Volume<Label> indices(mask.values.extent);
  std::ranges::transform(values, indices.values.begin(), [&](std::uint16_t value) {
    if (index_of[value] == undeclared) {
      fail(mask.file.string(), ": has the undeclared label ", value, " in ",
           counted(std::ranges::count(values, value), "voxel"),
           "; add it to dataset.json, or correct the mask");
    }
    return static_cast<Label>(index_of[value]);
  });
  return indices;
}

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
