#include "snapshot_files.hpp"

#include <algorithm>
#include <cstring>

namespace voxtrain {

void write_snapshots(h5::File& file, const std::string& group, const Evaluation& evaluation) {
  std::vector<std::int64_t> cases;
  std::vector<std::int32_t> sizes;
  std::vector<std::int32_t> slices;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> others;
  const auto add = [](auto& to, const auto& values) {
    to.insert(to.end(), values.begin(), values.end());
  };
  for (const Snapshot& snapshot : evaluation.snapshots) {
    if (snapshot.channel > 0) {
      for (const auto& plane : snapshot.planes) add(others, plane[Snapshot::image]);
      continue;
    }
    cases.push_back(snapshot.case_index);
    add(slices, snapshot.slices);
    add(slices, snapshot.extent);
    for (const auto& size : snapshot.sizes) add(sizes, size);
    for (const auto& plane : snapshot.planes) {
      for (const Snapshot::Pixels& layer : plane) add(pixels, layer);
    }
  }
  const std::size_t count = cases.size();
  file.write(
      group + "/case", cases,
      {.description = "The best, the median, the worst and the next worst, as rows of ../case"});
  file.write(
      group + "/size", sizes,
      {.dims = {count, 3, 2}, .description = "The rows and columns in use, by picture and plane"});
  file.write(group + "/slice", slices,
             {.dims = {count, 2, 3},
              .description = "Each plane's slice, from 0; and how many the scan has"});
  file.write(
      group + "/pixels", pixels,
      {.dims = {count, 3, 3, Snapshot::side, Snapshot::side},
       .description = "By picture; axial, coronal and sagittal; image, prediction and reference"});
  file.write(group + "/channel_name", evaluation.channel_names,
             {.description = "The name of each channel"});
  if (others.empty()) return;
  file.write(
      group + "/other_channels", others,
      {.dims = {count, evaluation.snapshots.size() / count - 1, 3, Snapshot::side, Snapshot::side},
       .description = "The images of the channels after the first, by picture, channel and plane"});
}

void read_snapshots(const h5::File& file, const std::string& group, Evaluation& evaluation) {
  const auto rows = file.read<std::int64_t>(group + "/case");
  const auto sizes = file.read<std::int32_t>(group + "/size");
  const auto pixels = file.read<std::uint8_t>(group + "/pixels");
  // Earlier releases drew only the first channel, and did not say where.
  std::vector<std::int32_t> slices(6 * rows.size());
  std::vector<std::uint8_t> others;
  if (file.has(group + "/slice")) {
    slices = file.read<std::int32_t>(group + "/slice");
    evaluation.channel_names = file.read_texts(group + "/channel_name");
  }
  if (file.has(group + "/other_channels"))
    others = file.read<std::uint8_t>(group + "/other_channels");
  if (rows.empty() || sizes.size() != 6 * rows.size() || slices.size() != sizes.size() ||
      pixels.size() != rows.size() * sizeof(Snapshot::planes) || std::ranges::min(rows) < 0 ||
      std::ranges::max(rows) >= std::ssize(evaluation.scores.cases) ||
      std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > Snapshot::side)
    file.fail_as_damaged("its pictures make no sense");

  const std::size_t more_channels = others.size() / rows.size() / 3 / sizeof(Snapshot::Pixels);
  const std::uint8_t* next = others.data();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Snapshot snapshot{.case_index = rows[i]};
    std::memcpy(&snapshot.sizes, &sizes[6 * i], sizeof snapshot.sizes);
    std::memcpy(&snapshot.slices, &slices[6 * i], sizeof snapshot.slices);
    std::memcpy(&snapshot.extent, &slices[6 * i + 3], sizeof snapshot.extent);
    std::memcpy(&snapshot.planes, &pixels[i * sizeof snapshot.planes], sizeof snapshot.planes);
    evaluation.snapshots.push_back(snapshot);
    while (std::cmp_less(snapshot.channel++, more_channels)) {
      for (auto& plane : snapshot.planes) {
        std::memcpy(&plane[Snapshot::image], next, sizeof(Snapshot::Pixels));
        next += sizeof(Snapshot::Pixels);
      }
      evaluation.snapshots.push_back(snapshot);
    }
  }
}

}  // namespace voxtrain
