#pragma once

#include <deque>

#include "voxtrain/infer/mask_builder.hpp"
#include "voxtrain/threads/worker.hpp"

namespace voxtrain {

/// A `MaskBuilder` on another thread, so that the device's next windows do not wait for it.
class MaskStage {
 public:
  using Slices = LargeVector<float>;

  MaskStage(Worker& worker, std::function<MaskBuilder()> make);

  void start(const Band& band);
  /// Memory for `add_slices`, which may have been used before. It waits if the builder is far
  /// behind, and throws if that has failed.
  Slices spare();
  void add_slices(Slices slices, int count);
  std::future<Segmented> finish() &&;

 private:
  using Builder = std::shared_future<std::shared_ptr<MaskBuilder>>;

  Worker& worker_;
  Builder builder_;
  std::deque<std::future<Slices>> backlog_;
  std::size_t backlog_bytes_ = 0;
};

}  // namespace voxtrain
