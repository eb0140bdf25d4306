#include "voxtrain/image/scan.hpp"

#include <limits>

#include "voxtrain/base/error.hpp"

namespace voxtrain {

Scan::Scan(const NiftiSpace& file_space, std::string_view type, const std::string& source)
    : ScanPlace{file_space}, voxel_type(type) {
  require(
      space.grid().is_sound(), source,
      ": its spacing or affine is zero, flat or not a number; export it again with its geometry");
  grid = to_standard(space.grid()).apply(space.grid());
}

void Scan::add(Volume<float> channel) {
  channels.push_back(to_standard(space.grid()).apply(std::move(channel)));
}

ScanShape shape_from(const std::vector<std::int64_t>& sizes, const std::string& source) {
  double count = 1;
  std::vector<std::int64_t> beyond_space;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    require(sizes[i] > 0 && sizes[i] <= std::numeric_limits<std::int16_t>::max(), source,
            ": its shape is ", join(sizes, "x"),
            ", and each side must be from 1 to 32767; export it again");
    count *= static_cast<double>(sizes[i]);
    if (i >= 3 && sizes[i] > 1) beyond_space.push_back(sizes[i]);
  }
  require(sizes.size() >= 3 && beyond_space.size() <= 1, source, ": its shape is ",
          join(sizes, "x"), "; give a 3-D volume, or a 4-D one whose last axis is channels");
  require(count <= static_cast<double>(max_scan_voxels), source, ": its shape is ",
          join(sizes, "x"), ", over the limit of ", max_scan_voxels, " voxels; crop or split it");
  return {{static_cast<int>(sizes[2]), static_cast<int>(sizes[1]), static_cast<int>(sizes[0])},
          beyond_space.empty() ? 1 : static_cast<int>(beyond_space.front())};
}

}  // namespace voxtrain
