#include "voxtrain/store/store_task.hpp"

namespace voxtrain {
namespace {

class StoredWithoutLabels final : public StoreTask {
  std::string describe(const Labelling& /*labelling*/) const override {
    return "labels:       none; it is for pre-training";
  }
};

}  // namespace

const StoreTask& StoreTask::of(tasks::Restoration /*task*/) {
  static const StoredWithoutLabels part;
  return part;
}

}  // namespace voxtrain
