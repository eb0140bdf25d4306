#include "voxtrain/cases/masks.hpp"

#include <algorithm>

#include "voxtrain/base/error.hpp"
#include "voxtrain/compression/checksum.hpp"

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

}  // namespace voxtrain
