#include "../feed_task.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain {
namespace {

class WholeScans final : public FeedTask {
  int pool_of(const StoreIndex& store, std::size_t row) const override {
    return store.classes[row];
  }

  std::optional<Extent> draw_target(const StoreIndex& /*store*/, const CaseSource& /*source*/,
                                    std::size_t /*row*/, bool /*is_centred*/,
                                    std::span<const double> /*frequencies*/,
                                    Random& /*random*/) const override {
    return std::nullopt;
  }

  double zoom(const Extent& scan, const Extent& patch) const override {
    return zoom_to_fit(scan, patch);
  }
  int longest_crop(int scan, int /*patch*/) const override { return scan; }

  void fetch(const StoreIndex& store, const CaseSource& source, const Crop& crop, Half* image,
             Label* targets) const override {
    source.read(crop, image, nullptr);
    *targets = store.classes[crop.case_index];
  }
};

}  // namespace

const FeedTask& FeedTask::of(tasks::Classification /*task*/) {
  static const WholeScans part;
  return part;
}

}  // namespace voxtrain
