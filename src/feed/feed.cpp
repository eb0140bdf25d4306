#include "voxtrain/feed/feed.hpp"

#include "feed_task.hpp"
#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/net/network_task.hpp"

namespace voxtrain {

BatchShare share_of_batch(int batch, int replica, int replicas) {
  // The first take the smaller shares, since rank 0 also writes the run's files.
  const auto first_of = [&](std::int64_t which) {
    return static_cast<int>(which * batch / replicas);
  };
  return {first_of(replica), first_of(replica + 1) - first_of(replica)};
}

namespace {

/// Beside one for each thread: that being uploaded, and one that is ready.
constexpr int spare_slots = 2;

}  // namespace

std::int64_t feed_bytes(const Sampler& sampler, int samples, int threads) {
  const auto voxel_bytes = static_cast<std::int64_t>(
      sampler.store().plan.channels.size() * sizeof(Half) + sizeof(Label));
  return voxels(sampler.largest_crop()) * voxel_bytes * samples * (threads + spare_slots);
}

int default_loader_threads(const StoreIndex& store, bool is_streamed, bool on_gpu, int cores) {
  const int busy = on_gpu ? std::clamp(cores - 1, 1, is_streamed ? 12 : 4) : 1;
  if (!is_streamed) return busy;
  // These mostly wait.
  return std::max(busy, is_remote(store.folder) ? 8 : 2);
}

Feed::Feed(const Sampler& sampler, const CaseSource& source, Position position, int threads,
           Device& device, const CropInputs& inputs, const Executable& executable)
    : sampler_(sampler), source_(source), position_(position), ring_(threads + spare_slots) {
  WorkspaceLayout layout;
  const auto place = [&](const Tensor& tensor) {
    return Input{tensor, layout.reserve<std::byte>(tensor.bytes()).offset,
                 executable.address(tensor)};
  };
  geometries_ = place(inputs.geometries);
  intensities_ = place(inputs.intensities);
  images_ = place(inputs.images);
  masks_ = place(inputs.masks);
  if (inputs.emphasis.exists()) emphasis_ = place(inputs.emphasis);
  for (Slot& slot : ring_) slot.staging = device.make_staging(layout.bytes());
  for (int i = 0; i < threads; ++i)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
}

void Feed::fill(Slot& slot, std::int64_t micro_batch) const {
  const int samples = images_.tensor.batch;
  const int channels = images_.tensor.channels;
  const std::int64_t first = micro_batch * samples;
  std::byte* host = slot.staging->host().data();
  // Entry `sample` of an input, of which only `used` bytes are uploaded.
  const auto entry = [&](const Input& input, int sample, std::size_t used) {
    const std::size_t start = input.tensor.bytes() / samples * sample;
    require(used <= input.tensor.bytes() / samples, "a crop is larger than its slot");
    slot.pieces.push_back({input.offset + start, used, input.on_device + start});
    return host + input.offset + start;
  };

  slot.pieces = {{geometries_.offset, geometries_.tensor.bytes(), geometries_.on_device},
                 {intensities_.offset, intensities_.tensor.bytes(), intensities_.on_device}};
  auto* geometries = reinterpret_cast<SampleGeometry*>(host + geometries_.offset);
  const std::span intensities(reinterpret_cast<IntensityChange*>(host + intensities_.offset),
                              std::size_t{1} * samples * channels);
  for (int i = 0; i < samples; ++i) {
    const auto [steps, in_share] = std::div(first + i, std::int64_t{position_.share.count});
    const Sample sample = sampler_.draw(
        source_, position_.first_step + steps, position_.share.first + static_cast<int>(in_share),
        intensities.subspan(std::size_t{1} * i * channels, channels));
    geometries[i] = sample.geometry;
    const std::size_t count = voxels(sample.crop.box.extent);
    auto* image = reinterpret_cast<Half*>(entry(images_, i, count * channels * sizeof(Half)));
    const StoreIndex& store = sampler_.store();
    const Tensor targets = part_of<NetworkTask>(store.task())
                               .fetched_targets(store.plan.network, sample.crop.box.extent);
    part_of<FeedTask>(store.task())
        .fetch(store, source_, sample, image, entry(masks_, i, targets.bytes()));
    if (const std::size_t outputs = emphasis_.tensor.channels; emphasis_.tensor.exists())
      sampler_.weigh_outputs(
          sample.crop.case_index,
          {reinterpret_cast<float*>(entry(emphasis_, i, outputs * sizeof(float))), outputs});
  }
}

void Feed::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return claimed_ < released_ + std::ssize(ring_); }) &&
         !stop.stop_requested()) {
    const std::int64_t micro_batch = claimed_++;
    Slot& slot = ring_[micro_batch % ring_.size()];
    lock.unlock();
    try {
      fill(slot, micro_batch);
    } catch (const std::exception& error) {
      slot.failure = error.what();  // it matters only once the steps before it are done
    }
    lock.lock();
    slot.holds = micro_batch;
    changed_.notify_all();
  }
}

double Feed::upload_next() {
  // The last upload was queued ahead of its micro-batch's work, so this seldom waits.
  if (uploaded_ > 0) ring_[(uploaded_ - 1) % ring_.size()].staging->wait();

  const Stopwatch watch;
  Slot& slot = ring_[uploaded_ % ring_.size()];
  {
    std::unique_lock lock(mutex_);
    released_ = uploaded_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return slot.holds == uploaded_; });
  }
  if (!slot.failure.empty()) throw FeedError(slot.failure);
  for (const Staging::Piece& piece : std::span(slot.pieces).subspan(2))
    crop_bytes_ += static_cast<std::int64_t>(piece.bytes);
  const double waited = watch.seconds();
  slot.staging->upload(slot.pieces);
  ++uploaded_;
  return waited;
}

}  // namespace voxtrain
