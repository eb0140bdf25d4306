#pragma once

#include <functional>
#include <memory>

#include "voxtrain/graph/device.hpp"
#include "voxtrain/graph/samples.hpp"
#include "voxtrain/image/volume.hpp"
#include "voxtrain/model/model.hpp"
#include "voxtrain/store/records.hpp"

namespace voxtrain {

/// Where windows start along an axis: evenly spread and overlapping by at least half, or one that
/// is centred on a shorter volume.
std::vector<int> window_starts(int length, int patch);

/// Sliding-window prediction with Gaussian weights. The device holds one patch's depth of
/// probabilities; finished slices leave it and go straight to the scan's own grid.
class Predictor {
 public:
  /// Fills [channel][z][y][x] with a box of the prepared image.
  using ReadImage = std::function<void(const Box&, Half*)>;
  /// Called between windows; false abandons the case.
  using KeepGoing = std::function<bool()>;

  /// Each window is averaged over all flips along the `mirror` axes.
  Predictor(Device& device, const Model& model, DType precision, const AxisSet& mirror);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;
  ~Predictor();

  /// Class indices on the case's original grid.
  std::optional<Volume<Label>> predict(const CaseGeometry& geometry, const ReadImage& read_image,
                                       const KeepGoing& keep_going);

 private:
  struct Session;
  void make_room_for(const Extent& extent);
  void add_window(const Extent& extent, const Extent& start, const ReadImage& read_image);

  Device& device_;
  const Model& model_;
  DType precision_;
  AxisSet mirror_;
  std::unique_ptr<Session> session_;
};

}  // namespace voxtrain
