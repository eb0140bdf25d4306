#include "voxtrain/infer/sliding_windows.hpp"

#include <cmath>
#include <cstring>

#include "voxtrain/graph/executable.hpp"
#include "voxtrain/graph/patch_maths.hpp"
#include "voxtrain/net/prediction_graph.hpp"
#include "voxtrain/threads/threads.hpp"

namespace voxtrain {
namespace {

/// The start of a staging slot; the window's crop follows.
struct WindowRecords {
  SampleGeometry geometry;
  WindowPlacement placement;
};

SampleGeometry mirrored(SampleGeometry geometry, const Extent& patch, const Extent& flipped) {
  for (int axis = 0; axis < 3; ++axis) {
    if (flipped[axis] == 0) continue;
    auto& row = geometry.patch_to_crop[axis];
    row[3] += row[axis] * static_cast<float>(patch[axis] - 1);
    row[axis] = -row[axis];
  }
  return geometry;
}

}  // namespace

struct SlidingWindows::Session {
  Session(Device& device, PredictionGraph built, const Weights& weights)
      : graph(std::move(built)), executable(device, graph.graph) {
    std::vector<float> flat(graph.parameters.flat().elements());
    const auto missing = take_weights(weights, graph.parameters, flat);
    require(missing.empty(), "the model lacks ", join(missing, ", "),
            ", which its plan needs; restore it from a copy");
    executable.write(graph.parameters.flat(), flat);
    executable.write(graph.crop.intensities,
                     std::vector<IntensityChange>(graph.crop.images.channels));
    for (auto& slot : ring)
      slot = device.make_staging(sizeof(WindowRecords) + graph.crop.images.bytes());
  }

  PredictionGraph graph;
  Executable executable;
  std::array<std::unique_ptr<Staging>, 3> ring;
  std::size_t uploads = 0;
  bool is_clear = true;  ///< its canvas
};

std::vector<int> window_starts(int length, int patch) {
  const int room = length - patch;
  if (room <= 0) return {room / 2};
  const int gaps = divide_up(room, std::max(patch / 2, 1));
  std::vector<int> starts(gaps + 1);
  for (int i = 0; i <= gaps; ++i) starts[i] = static_cast<int>(std::lround(1.0 * i * room / gaps));
  return starts;
}

SlidingWindows::SlidingWindows(Device& device, const Model& model, DType precision,
                               const AxisSet& mirror, const Split& split)
    : device_(device), model_(model), precision_(precision), split_(split) {
  for (int axis = 0; axis < 3; ++axis)
    flips_[axis] = mirror[axis] && network().patch[axis] > 1 ? 2 : 1;
}

SlidingWindows::SlidingWindows(SlidingWindows&&) noexcept = default;
SlidingWindows::~SlidingWindows() = default;

void SlidingWindows::release() { session_.reset(); }

void SlidingWindows::make_room(const Extent& crop, int area) {
  if (session_ && session_->graph.canvas.extent[2] >= area &&
      session_->graph.crop.images.voxels() >= voxels(crop))
    return;
  release();
  const auto graph_with = [&](bool frozen) {
    return PredictionGraph(network(), {precision_, device_.traits().channel_multiple}, crop, area,
                           frozen, split_);
  };
  const std::size_t free = device_.free_memory();
  // Kept filters change no result, so they get memory only where there is plenty.
  PredictionGraph graph = graph_with(true);
  if (memory_needed(device_, graph.graph, free) > free / 3) graph = graph_with(false);
  const std::size_t needed = memory_needed(device_, graph.graph, free);
  require(needed <= free, "predicting with ", show(network()), " needs ", show_bytes(needed),
          ", but a rank has ", show_bytes(free), " free on the ", device_.traits().description,
          "; give the job more memory, or run fewer ranks on each node");
  session_ = std::make_unique<Session>(device_, std::move(graph), model_.weights);
}

bool SlidingWindows::add_views(const PreparedCase& scan, const Box& crop,
                               const SampleGeometry& geometry, WindowPlacement placement) {
  const PredictionGraph& graph = session_->graph;
  Executable& executable = session_->executable;
  const std::array<Staging::Piece, 3> pieces{
      {{offsetof(WindowRecords, geometry), sizeof(SampleGeometry),
        executable.address(graph.crop.geometries)},
       {offsetof(WindowRecords, placement), sizeof(WindowPlacement),
        executable.address(graph.placement)},
       {sizeof(WindowRecords), voxels(crop.extent) * graph.crop.images.channels * sizeof(Half),
        executable.address(graph.crop.images)}}};
  for (std::int64_t view = 0; view < voxels(flips_); ++view) {
    const Extent flipped = position_of(view, flips_);
    Staging& slot = *session_->ring[session_->uploads++ % session_->ring.size()];
    slot.wait();
    placement.flipped = flipped;
    const WindowRecords records{mirrored(geometry, network().patch, flipped), placement};
    std::memcpy(slot.host().data(), &records, sizeof records);
    // The flips reuse the crop that the first view left on the device.
    if (view == 0) {
      scan.read(crop, reinterpret_cast<Half*>(&slot.host()[sizeof records]));
      if (!scan.team->replica_goes_on()) return false;
    }
    slot.upload(std::span(pieces).first(view == 0 ? 3 : 2));
    executable.program(graph.window).run();
  }
  return true;
}

void SlidingWindows::take_slice(int z, std::size_t count) {
  const Tensor& canvas = session_->graph.canvas;
  std::byte* entry =
      session_->executable.address(canvas) + z % canvas.batch * canvas.voxels() * sizeof(float);
  slice_.resize(count);
  device_.download(std::as_writable_bytes(std::span(slice_)), entry);
  device_.clear(entry, count * sizeof(float));
}

void SlidingWindows::start(const Extent& extent, const Band& band) {
  const Extent& patch = network().patch;
  // Never less than a window, which saves compiling again for each slightly wider small case.
  make_room(patch, std::max(band.rows * extent[2], patch[1] * patch[2]));
  const Tensor& canvas = session_->graph.canvas;
  if (!std::exchange(session_->is_clear, false))
    device_.clear(session_->executable.address(canvas), canvas.bytes());
  band_ = band;
  layers_done_ = 0;
  slices_done_ = 0;
  for (int axis = 0; axis < 3; ++axis) {
    starts_[axis] = window_starts(extent[axis], patch[axis]);
    std::vector<float>& weights = inverse_weights_[axis];
    weights.assign(extent[axis], 0);
    for (const int start : starts_[axis]) {
      for (int i = std::max(start, 0); i < std::min(start + patch[axis], extent[axis]); ++i)
        weights[i] += window_weight(i - start, patch[axis]) * static_cast<float>(flips_[axis]);
    }
    for (float& weight : weights) weight = 1 / weight;
  }
  std::erase_if(starts_[1],
                [&](int y) { return y + patch[1] <= band.first || y >= band.first + band.rows; });
}

bool SlidingWindows::add_next_slice(const PreparedCase& scan, float share, std::span<float> sums) {
  const Extent& patch = network().patch;
  const Extent volume{scan.extent[0], band_.rows, scan.extent[2]};
  const int z = slices_done_++;
  for (; layers_done_ < starts_[0].size() && starts_[0][layers_done_] <= z; ++layers_done_) {
    for (const int y : starts_[1]) {
      for (const int x : starts_[2]) {
        if (!scan.team->takes_next()) continue;
        if (!scan.keep_going()) return false;
        const Extent start{starts_[0][layers_done_], y, x};
        Box crop;
        for (int axis = 0; axis < 3; ++axis) {
          crop.start[axis] = std::max(start[axis], 0);
          crop.extent[axis] = std::min(patch[axis], scan.extent[axis]);
        }
        if (!add_views(scan, crop, place_patch({start, patch}, {}, crop),
                       {volume, {start[0], y - band_.first, x}}))
          return false;
      }
    }
  }
  take_slice(z, sums.size());
  share_voxels(std::ssize(sums) / volume[2], volume[2], [&](std::int64_t row, std::int64_t last) {
    for (; row < last; ++row) {
      const float weight =
          share * inverse_weights_[0][z] * inverse_weights_[1][band_.first + row % band_.rows];
      for (std::size_t x = 0, i = row * volume[2]; x < inverse_weights_[2].size(); ++x, ++i)
        sums[i] += slice_[i] * weight * inverse_weights_[2][x];
    }
  });
  session_->is_clear = slices_done_ == volume[0];
  return true;
}

bool SlidingWindows::add_classes(const PreparedCase& scan, float share, std::span<float> sums) {
  const Extent& patch = network().patch;
  const double zoom = zoom_to_fit(scan.extent, patch);
  make_room(zoom > 1 ? scan.extent : patch, 1);
  Extent start{};  // centred as in training
  for (int axis = 0; axis < 3; ++axis) start[axis] = (scan.extent[axis] - patch[axis]) / 2;
  const Box crop{.extent = scan.extent};
  if (!add_views(scan, crop, place_patch({start, patch}, Warp().zoomed(zoom), crop),
                 {.volume = {1, 1, 1}}))
    return false;
  take_slice(0, sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const auto [mean, deviation] = model_.plan.scale_of(i);
    sums[i] += share * static_cast<float>(mean + deviation * slice_[i] /
                                                     static_cast<double>(voxels(flips_)));
  }
  return true;
}

}  // namespace voxtrain
