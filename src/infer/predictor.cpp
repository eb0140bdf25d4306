#include "voxtrain/infer/predictor.hpp"

#include "voxtrain/base/host.hpp"

namespace voxtrain {
namespace {

std::size_t default_canvas_bytes(const Device& device) {
  const std::size_t half = device.free_memory() / 2;
  return device.traits().is_gpu ? half : std::min(half, std::size_t{4} << 30U);
}

}  // namespace

Predictor::Predictor(Device& device, std::span<const Model> models, const PredictorOptions& options)
    : plan_(models.front().plan),
      keeps_probabilities_(options.keeps_probabilities),
      canvas_bytes_(options.canvas_bytes.value_or(default_canvas_bytes(device))) {
  for (const Model& model : models)
    members_.emplace_back(device, model, options.precision, options.mirror);
}

std::vector<Band> Predictor::bands_for(const Extent& extent) const {
  std::size_t row_bytes = 0;
  for (const Member& member : members_)
    row_bytes += sizeof(float) *
                 voxels({member.windows.network().patch[0], plan_.network.classes, extent[2]});
  const int patch = plan_.network.patch[1];
  const auto most_rows = static_cast<int>(
      std::clamp<std::size_t>(canvas_bytes_ / row_bytes, patch, std::max(patch, extent[1])));
  const std::vector<int> starts = window_starts(extent[1], patch);
  std::vector<Band> bands;
  int first = 0;
  while (first + most_rows < extent[1]) {
    // A band that ends just before a window starts is spared that window.
    int end = first + std::max(most_rows, 2);
    if (const int aligned = *std::prev(std::ranges::upper_bound(starts, end));
        aligned > first + most_rows / 2 + 1)
      end = aligned;
    bands.push_back({first, end - first});
    first = end - 1;
  }
  bands.push_back({first, extent[1] - first});
  return bands;
}

std::optional<Segmented> Predictor::segment(const CaseGeometry& geometry,
                                            const PreparedCase& scan) {
  if (keeps_probabilities_) {
    // And as much again to write them.
    const std::int64_t needed =
        2 * sizeof(float) * plan_.network.classes * voxels(geometry.original_extent);
    require(needed <= available_memory(), "its probabilities need ", show_bytes(needed),
            " of memory; give the job more, or leave out --probabilities");
  }
  // The members meet on the finest of their grids.
  CaseGeometry common = geometry;
  Extent& grid = common.extent = {};
  for (const Member& member : members_)
    std::ranges::transform(grid, member.extent_of(scan.extent), grid.begin(), std::ranges::max);
  for (Member& member : members_) member.open(scan, grid);

  MaskBuilder builder(common, plan_, keeps_probabilities_);
  const std::vector<Band> bands = bands_for(grid);
  std::vector<float> slice;
  for (const Band& band : bands) {
    builder.start(band);
    for (Member& member : members_) member.start(band);
    for (int z = 0; z < grid[0]; ++z) {
      slice.assign(voxels({plan_.network.classes, band.rows, grid[2]}), 0);
      for (Member& member : members_) {
        if (!member.add_next_slice(1 / static_cast<float>(members_.size()), slice))
          return std::nullopt;
      }
      builder.add_slice(slice);
    }
  }
  // After a large case, its mask and the next scan need the room more than the time that this
  // saves.
  const bool is_large =
      bands.size() > 1 || voxels(geometry.original_extent) > voxels({512, 512, 256});
  for (Member& member : members_) {
    member.close();
    if (is_large) member.windows.release();
  }
  return std::move(builder).finish();
}

std::vector<float> Predictor::classify(const PreparedCase& scan) {
  std::vector<float> probabilities(plan_.network.classes);
  for (Member& member : members_)
    member.windows.add_classes(scan, 1 / static_cast<float>(members_.size()), probabilities);
  check_finite(probabilities);
  return probabilities;
}

}  // namespace voxtrain
