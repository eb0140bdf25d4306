#include <bit>
#include <cstring>

#include "../feed_task.hpp"
#include "voxtrain/net/input.hpp"
#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

class WholeScans : public FeedTask {
  double zoom(const Extent& scan, const Extent& patch) const override {
    return zoom_to_fit(scan, patch);
  }
  int longest_crop(int scan, int /*patch*/) const override { return scan; }
};

class ScansOfClasses final : public WholeScans {
  std::vector<std::uint8_t> pools(const StoreIndex& store) const override { return store.classes; }

  void fetch(const StoreIndex& store, const CaseSource& source, const Sample& sample, Half* image,
             std::byte* targets) const override {
    source.read(sample.crop, image, nullptr);
    *targets = std::byte{store.classes[sample.crop.case_index]};
  }
};

class ScansWithAnswers : public WholeScans {
  void fetch(const StoreIndex& store, const CaseSource& source, const Sample& sample, Half* image,
             std::byte* targets) const override {
    source.read(sample.crop, image, nullptr);
    for (std::size_t label = 0; const float answer : store.answers_of(sample.crop.case_index)) {
      const auto [mean, deviation] = store.plan.scale_of(label);
      const auto scaled = static_cast<float>((answer - mean) / deviation);
      std::memcpy(targets + label++ * sizeof scaled, &scaled, sizeof scaled);
    }
  }
};

class ScansWithFindings final : public ScansWithAnswers {
  // Cases go by their rarest finding, and findings that are about as rare share a pool. So a rare
  // one is seen often, but a hundred rare ones do not crowd out the rest.
  std::vector<std::uint8_t> pools(const StoreIndex& store) const override {
    std::vector<std::uint8_t> kinds = part_of<StoreTask>(store.task()).strata(store);
    std::array<std::size_t, 256> counts{};
    for (const std::uint8_t kind : kinds) ++counts[kind];
    for (std::uint8_t& kind : kinds)
      kind = static_cast<std::uint8_t>(
          std::min<int>(std::bit_width(kinds.size() / counts[kind]) / 2, 3));
    return kinds;
  }
};

}  // namespace

const FeedTask& FeedTask::of(tasks::Classification /*task*/) {
  static const ScansOfClasses part;
  return part;
}

const FeedTask& FeedTask::of(tasks::Findings /*task*/) {
  static const ScansWithFindings part;
  return part;
}

const FeedTask& FeedTask::of(tasks::Regression /*task*/) {
  static const ScansWithAnswers part;
  return part;
}

}  // namespace voxtrain
