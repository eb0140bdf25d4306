#include <cmath>

#include "voxtrain/graph/answer_maths.hpp"
#include "voxtrain/predict/predict_task.hpp"
#include "voxtrain/scores/score_parts.hpp"

namespace voxtrain {
namespace {

class InferredRestorations final : public PredictTask {
  Metric headline() const override { return RestorationScores::metrics.front(); }

  std::unique_ptr<Predictions> open_predictions(FolderWork& /*work*/) const override { refuse(); }

  Scores evaluate(Cluster& /*cluster*/, const Labelling& /*labelling*/,
                  const EvaluateOptions& /*options*/) const override {
    refuse();
  }

  std::optional<Scores> read_scores(const h5::File& file, const std::string& group) const override {
    return read_restoration_scores(file, group);
  }

  [[noreturn]] static void refuse() {
    fail<SharedError>(
        "the model is only pre-trained, and predicts nothing; train on labelled cases with "
        "--init-from it");
  }
};

}  // namespace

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

const PredictTask& PredictTask::of(tasks::Restoration /*task*/) {
  static const InferredRestorations part;
  return part;
}

}  // namespace voxtrain
