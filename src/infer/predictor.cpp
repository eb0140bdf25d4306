#include "voxtrain/infer/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "voxtrain/graph/executable.hpp"
#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/net/prediction_graph.hpp"

namespace voxtrain {
namespace {

/// The start of a staging slot; the window's crop follows.
struct WindowRecords {
  SampleGeometry geometry;
  WindowPlacement placement;
};

/// `crop` is the part of the window that lies inside the volume.
WindowRecords records_for(const WindowPlacement& placement, const Extent& patch, const Box& crop) {
  WindowRecords records{.geometry = {.crop = crop.extent}, .placement = placement};
  for (int axis = 0; axis < 3; ++axis) {
    const bool flipped = placement.flipped[axis] != 0;
    records.geometry.patch_to_crop[axis][axis] = flipped ? -1 : 1;
    records.geometry.patch_to_crop[axis][3] = static_cast<float>(
        placement.start[axis] - crop.start[axis] + (flipped ? patch[axis] - 1 : 0));
  }
  return records;
}

}  // namespace

struct Predictor::Session {
  Session(Device& device, PredictionGraph built, const Weights& weights)
      : graph(std::move(built)), executable(device, graph.graph) {
    std::vector<float> flat(graph.parameters.flat().elements());
    const auto missing = take_weights(weights, graph.parameters, flat);
    require(missing.empty(), "the model lacks ", join(missing, ", "),
            ", which its plan needs; restore it from a copy");
    executable.write(graph.parameters.flat(), flat);
    executable.write(graph.crop.tones, std::vector<ChannelTone>(graph.crop.images.channels));
    for (auto& slot : ring)
      slot = device.make_staging(sizeof(WindowRecords) + graph.crop.images.bytes());
  }

  PredictionGraph graph;
  Executable executable;
  std::array<std::unique_ptr<Staging>, 3> ring;
  std::size_t uploads = 0;
};

std::vector<int> window_starts(int length, int patch) {
  const int room = length - patch;
  if (room <= 0) return {room / 2};
  const int gaps = divide_up(room, std::max(patch / 2, 1));
  std::vector<int> starts(gaps + 1);
  for (int i = 0; i <= gaps; ++i) starts[i] = static_cast<int>(std::lround(1.0 * i * room / gaps));
  return starts;
}

Predictor::Predictor(Device& device, const Model& model, DType precision, const AxisSet& mirror)
    : device_(device), model_(model), precision_(precision), mirror_(mirror) {}

Predictor::~Predictor() = default;

void Predictor::make_room_for(const Extent& extent) {
  const NetworkPlan& network = model_.plan.network;
  if (session_ &&
      session_->graph.canvas.voxels() >= voxels({network.classes, extent[1], extent[2]}))
    return;
  session_.reset();
  // Some room to spare saves compiling again for each slightly wider case.
  const int rows = std::max(network.patch[1], extent[1] + extent[1] / 8);
  PredictionGraph graph(network, {precision_, device_.traits().channel_multiple}, rows,
                        std::max(network.patch[2], extent[2]));
  const std::size_t free = device_.free_memory();
  const std::size_t needed = memory_needed(device_, graph.graph, free);
  require(needed <= free, "predicting a case of ", show(extent), " voxels needs ",
          show_bytes(needed), ", but a rank has ", show_bytes(free), " free on the ",
          device_.traits().description,
          "; give the job more memory, or run fewer ranks on each node");
  session_ = std::make_unique<Session>(device_, std::move(graph), model_.weights);
}

void Predictor::add_window(const Extent& extent, const Extent& start, const ReadImage& read_image) {
  const Extent& patch = model_.plan.network.patch;
  const PredictionGraph& graph = session_->graph;
  Executable& executable = session_->executable;
  Box crop;
  for (int axis = 0; axis < 3; ++axis) {
    crop.start[axis] = std::max(start[axis], 0);
    crop.extent[axis] = std::min(patch[axis], extent[axis]);
  }
  const std::array<Staging::Piece, 3> pieces{
      {{offsetof(WindowRecords, geometry), sizeof(SampleGeometry),
        executable.address(graph.crop.geometries)},
       {offsetof(WindowRecords, placement), sizeof(WindowPlacement),
        executable.address(graph.placement)},
       {sizeof(WindowRecords), voxels(crop.extent) * graph.crop.images.channels * sizeof(Half),
        executable.address(graph.crop.images)}}};

  for_each_position(
      {mirror_[0] ? 2 : 1, mirror_[1] ? 2 : 1, mirror_[2] ? 2 : 1}, [&](const Extent& flipped) {
        Staging& slot = *session_->ring[session_->uploads++ % session_->ring.size()];
        slot.wait();
        const WindowRecords records = records_for({extent, start, flipped}, patch, crop);
        std::memcpy(slot.host().data(), &records, sizeof records);
        // The flips reuse the crop that the first view left on the device.
        const bool is_first = flipped == Extent{};
        if (is_first) read_image(crop, reinterpret_cast<Half*>(&slot.host()[sizeof records]));
        slot.upload(std::span(pieces).first(is_first ? 3 : 2));
        executable.program(graph.window).run();
      });
}

std::optional<Volume<Label>> Predictor::predict(const CaseGeometry& geometry,
                                                const ReadImage& read_image,
                                                const KeepGoing& keep_going) {
  const NetworkPlan& network = model_.plan.network;
  const Extent& extent = geometry.extent;
  make_room_for(extent);
  const Tensor& canvas = session_->graph.canvas;
  std::byte* canvas_start = session_->executable.address(canvas);

  MaskBuilder mask(geometry, network.classes);
  std::vector<float> slice(voxels({network.classes, extent[1], extent[2]}));
  int finished = 0;
  const auto finish_slices_before = [&](int end) {
    for (; finished < end; ++finished) {
      std::byte* entry = canvas_start + finished % canvas.batch * canvas.voxels() * sizeof(float);
      device_.download(std::as_writable_bytes(std::span(slice)), entry);
      device_.clear(entry, slice.size() * sizeof(float));
      mask.add_slice(slice);
    }
  };

  for (const int z : window_starts(extent[0], network.patch[0])) {
    finish_slices_before(z);
    for (const int y : window_starts(extent[1], network.patch[1])) {
      for (const int x : window_starts(extent[2], network.patch[2])) {
        if (!keep_going()) {
          device_.clear(canvas_start, canvas.bytes());
          return std::nullopt;
        }
        add_window(extent, {z, y, x}, read_image);
      }
    }
  }
  finish_slices_before(extent[0]);
  return std::move(mask).finish();
}

}  // namespace voxtrain
