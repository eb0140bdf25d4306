#include "mask_stage.hpp"

namespace voxtrain {

MaskStage::MaskStage(Worker& worker, std::function<MaskBuilder()> make)
    : worker_(worker), builder_(worker.add([construct = std::move(make)] {
        return std::make_shared<MaskBuilder>(construct());
      })) {}

void MaskStage::start(const Band& band) {
  backlog_.push_back(worker_.add([builder = builder_, band] {
    builder.get()->start(band);
    return Slices();
  }));
}

MaskStage::Slices MaskStage::spare() {
  constexpr std::size_t most_bytes = std::size_t{256} << 20U;
  const auto is_ready = [](const std::future<Slices>& task) {
    return task.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  };
  Slices slices;
  while (!backlog_.empty() &&
         (backlog_bytes_ > most_bytes || (slices.empty() && is_ready(backlog_.front())))) {
    slices = backlog_.front().get();
    backlog_.pop_front();
    backlog_bytes_ -= slices.size() * sizeof(float);
  }
  return slices;
}

void MaskStage::add_slices(Slices slices, int count) {
  backlog_bytes_ += slices.size() * sizeof(float);
  backlog_.push_back(worker_.add([builder = builder_, all = std::move(slices), count]() mutable {
    const std::size_t floats = all.size() / count;
    for (int i = 0; i < count; ++i)
      builder.get()->add_slice(std::span(all).subspan(i * floats, floats));
    return std::move(all);
  }));
}

std::future<Segmented> MaskStage::finish() && {
  return worker_.add([builder = std::move(builder_), backlog = std::move(backlog_)]() mutable {
    for (std::future<Slices>& task : backlog) task.get();
    return std::move(*builder.get()).finish();
  });
}

}  // namespace voxtrain
