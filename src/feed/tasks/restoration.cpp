#include <cstring>

#include "../feed_task.hpp"

namespace voxtrain {
namespace {

class PatchesToRestore final : public FeedTask {
  void fetch(const StoreIndex& /*store*/, const CaseSource& source, const Sample& sample,
             Half* image, std::byte* targets) const override {
    source.read(sample.crop, image, nullptr);
    std::memcpy(targets, &sample.key, sizeof sample.key);
  }
};

}  // namespace

const FeedTask& FeedTask::of(tasks::Restoration /*task*/) { return the<PatchesToRestore>(); }

}  // namespace voxtrain
