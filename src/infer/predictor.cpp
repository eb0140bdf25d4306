#include "voxtrain/infer/predictor.hpp"

#include "mask_stage.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/statistics.hpp"
#include "voxtrain/graph/answer_maths.hpp"
#include "voxtrain/graph/executable.hpp"
#include "voxtrain/net/prediction_graph.hpp"
#include "voxtrain/net/splitting.hpp"

namespace voxtrain {
namespace {

std::size_t default_canvas_bytes(const Device& device) {
  const std::size_t half = device.free_memory() / 2;
  return device.traits().is_gpu ? half : std::min(half, std::size_t{4} << 30U);
}

std::vector<Band> bands_of(int rows, int patch, int most_rows) {
  const std::vector<int> starts = window_starts(rows, patch);
  std::vector<Band> bands;
  int first = 0;
  while (first + most_rows < rows) {
    // A band that ends just before a window starts is spared that window.
    int end = first + std::max(most_rows, 2);
    if (const int aligned = *std::prev(std::ranges::upper_bound(starts, end));
        aligned > first + most_rows / 2 + 1)
      end = aligned;
    bands.push_back({first, end - first});
    first = end - 1;
  }
  bands.push_back({first, rows - first});
  return bands;
}

}  // namespace

void divide_for_prediction(Cluster& cluster, Device& device, std::span<const Model> models,
                           DType precision, std::optional<int> chosen) {
  divide_ranks(cluster, device, [&] {
    // The other half is for the canvases.
    const std::size_t room = device.free_memory() / 2 / models.size();
    int parts = 1;
    for (const Model& model : models) {
      const NetworkPlan& network = model.plan.network;
      const auto fits = [&](const Split& split) {
        const PredictionGraph window(network, {precision, device.traits().channel_multiple},
                                     network.patch, 1, false, split);
        return memory_needed(device, window.graph, room) <= room;
      };
      parts = std::max(parts, choose_parts(network, cluster.size(), chosen, cluster.size(), fits));
    }
    return parts;
  });
}

bool has_room_to_overlap(const CaseGeometry& geometry, const DataPlan& plan, int node_ranks) {
  // A scan as it is read, resampled and masked, with a margin for the next being larger.
  const std::int64_t bytes = 32 * std::ssize(plan.channels) *
                             std::max(voxels(geometry.original_extent), voxels(geometry.extent));
  constexpr std::int64_t worth_asking = 128 << 20;
  return bytes < worth_asking ||
         bytes <= std::min(available_memory() / node_ranks, available_addresses());
}

Predictor::Predictor(Device& device, Mesh& ranks, std::span<const Model> models,
                     const PredictorOptions& options)
    : plan_(models.front().plan),
      options_(options),
      canvas_bytes_(options.canvas_bytes.value_or(default_canvas_bytes(device))),
      threads_(options.threads),
      builder_(options.threads) {
  for (const Model& model : models)
    members_.emplace_back(device, model, options.precision, options.mirror,
                          split_of(model.plan.network, ranks.parts(), ranks.part()));
}

int Predictor::rows_for(const Extent& extent) const {
  std::size_t row_bytes = 0;
  for (const Member& member : members_)
    row_bytes += sizeof(float) *
                 voxels({member.windows.network().patch[0], plan_.network.classes, extent[2]});
  const int patch = plan_.network.patch[1];
  return static_cast<int>(
      std::clamp<std::size_t>(canvas_bytes_ / row_bytes, patch, std::max(patch, extent[1])));
}

bool Predictor::add_band(Team& team, const Extent& grid, const Band& band, MaskStage* stage) {
  // Replicas meet only after many slices, so that each has had about as many windows.
  constexpr std::int64_t most_floats = std::int64_t{1} << 26U;
  const std::int64_t floats = voxels({plan_.network.classes, band.rows, grid[2]});
  const bool is_shared = team.replicas() > 1;
  const auto stretch =
      static_cast<int>(is_shared ? std::max<std::int64_t>(most_floats / floats, 1) : 1);
  if (stage != nullptr) stage->start(band);
  for (Member& member : members_) member.start(band);
  MaskStage::Slices slices;
  for (int z = 0; z < grid[0]; z += stretch) {
    const int count = std::min(stretch, grid[0] - z);
    if (stage != nullptr) slices = stage->spare();
    slices.assign(count * floats, 0);
    const auto slice = [&](int i) { return std::span(slices).subspan(i * floats, floats); };
    for (int i = 0; i < count; ++i) {
      for (Member& member : members_) {
        if (!member.add_next_slice(1 / static_cast<float>(members_.size()), slice(i))) return false;
      }
    }
    if (is_shared) {
      if (team.agree() == 0) return false;
      team.sum(slices);
    }
    if (stage != nullptr) stage->add_slices(std::exchange(slices, {}), count);
  }
  return true;
}

std::optional<std::future<Segmented>> Predictor::segment(const CaseGeometry& geometry,
                                                         const PreparedCase& scan) {
  if (options_.keeps_probabilities && scan.team->leads()) {
    // And as much again to write them.
    const std::int64_t needed =
        2 * sizeof(float) * plan_.network.classes * voxels(geometry.original_extent);
    release_buffers();
    require(needed <= available_memory(), "its probabilities need ", show_bytes(needed),
            " of memory; give the job more, or leave out --probabilities");
  }
  std::optional<std::future<Segmented>> result;
  threads_.run([&] { result = slide(geometry, scan); });
  return result;
}

std::optional<std::future<Segmented>> Predictor::slide(const CaseGeometry& geometry,
                                                       const PreparedCase& scan) {
  // The members meet on the finest of their grids.
  CaseGeometry common = geometry;
  Extent& grid = common.extent = {};
  for (const Member& member : members_)
    std::ranges::transform(grid, member.extent_of(scan.extent), grid.begin(), std::ranges::max);
  Team& team = *scan.team;
  const int rows = team.agree(rows_for(grid));
  if (rows == 0) return std::nullopt;
  for (std::size_t i = 0; i < members_.size(); ++i)
    members_[i].open(scan, grid, std::span(members_).first(i));

  std::optional<MaskStage> stage;
  if (team.leads())
    stage.emplace(builder_, [this, common] {
      return MaskBuilder(common, plan_, options_.keeps_probabilities, options_.keeps_uncertainty,
                         output_thresholds(plan_));
    });
  const std::vector<Band> bands = bands_of(grid[1], plan_.network.patch[1], rows);
  for (const Band& band : bands) {
    if (!add_band(team, grid, band, stage ? &*stage : nullptr)) return std::nullopt;
  }
  // After a large case, its mask and the next scan need the room more than the time that this
  // saves.
  const bool is_large =
      bands.size() > 1 || voxels(geometry.original_extent) > voxels({512, 512, 512});
  for (Member& member : members_) {
    member.close();
    if (is_large) member.windows.release();
  }
  return stage ? std::optional(std::move(*stage).finish()) : std::nullopt;
}

std::optional<std::vector<float>> Predictor::classify(const PreparedCase& scan) {
  std::vector<float> probabilities(plan_.network.classes);
  for (Member& member : members_) {
    if (!member.windows.add_classes(scan, 1 / static_cast<float>(members_.size()), probabilities))
      return std::nullopt;
  }
  if (!scan.team->leads()) return std::nullopt;
  check_finite(probabilities);
  return probabilities;
}

std::optional<std::vector<float>> Predictor::restoration_errors(const PreparedCase& stored,
                                                                std::uint64_t key) {
  Member& member = members_.front();
  member.open(stored, member.extent_of(stored.extent), {});
  const Extent& patch = plan_.network.patch;
  const int channels = plan_.network.classes;
  PreparedCase shown = member.scan();
  Box middle;
  for (int axis = 0; axis < 3; ++axis) {
    middle.extent[axis] = std::min(patch[axis], shown.extent[axis]);
    middle.start[axis] = (shown.extent[axis] - middle.extent[axis]) / 2;
  }
  const Extent& extent = shown.extent = middle.extent;
  std::vector<Half> whole(channels * voxels(extent));
  shown.read(middle, whole.data());
  std::vector<Half> holed = whole;
  for (std::int64_t i = 0; i < std::ssize(holed); ++i) {
    if (is_hidden(key, patch, position_of(i % voxels(extent), extent))) holed[i] = {};
  }
  shown.read = [&](const Box& box, Half* image) { copy_channels(holed, extent, box, image); };

  const Extent slice{channels, extent[1], extent[2]};
  std::vector<float> restored(whole.size());
  member.windows.start(extent, {0, extent[1]});
  for (int z = 0; z < extent[0]; ++z) {
    if (!member.windows.add_next_slice(
            shown, 1, std::span(restored).subspan(z * voxels(slice), voxels(slice))))
      return std::nullopt;
  }
  if (shown.team->replicas() > 1) {
    if (shown.team->agree() == 0) return std::nullopt;
    shown.team->sum(restored);
  }
  if (!shown.team->leads()) return std::nullopt;
  check_finite(restored);

  std::vector<Mean> errors(std::size_t{2} * channels);
  for_each_position(extent, [&](const Extent& at) {
    for (int channel = 0; channel < channels && is_hidden(key, patch, at); ++channel) {
      const float truth = widen(whole[channel * voxels(extent) + offset_of(at, extent)]);
      errors[channel].add(std::abs(
          restored[at[0] * voxels(slice) + offset_of({channel, at[1], at[2]}, slice)] - truth));
      errors[channels + channel].add(std::abs(truth));
    }
  });
  std::vector<float> means;
  for (const Mean& mean : errors) means.push_back(static_cast<float>(mean.value()));
  return means;
}

}  // namespace voxtrain
