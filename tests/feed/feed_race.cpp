#include "voxtrain/feed/feed.hpp"

#include <gtest/gtest.h>

#include <cstring>

#include "../store/noise_store.hpp"

namespace voxtrain::testing {
namespace {

class HostStaging final : public Staging {
 public:
  explicit HostStaging(std::size_t bytes) : host_(bytes) {}

  std::span<std::byte> host() override { return host_; }
  void upload(std::span<const Piece> pieces) override {
    for (const Piece& piece : pieces)
      std::memcpy(piece.on_device, &host_[piece.offset], piece.bytes);
  }
  void download(const Piece& /*piece*/) override {}
  void wait() override {}

 private:
  Bytes host_;
};

/// A device that only holds memory, and so has no threads of its own.
class HostMemory final : public Device {
 public:
  [[nodiscard]] DeviceTraits traits() const override { return {}; }
  [[nodiscard]] std::size_t free_memory() const override { return SIZE_MAX; }
  Allocation allocate(std::size_t bytes) override {
    return {new std::byte[bytes], std::default_delete<std::byte[]>()};
  }
  std::unique_ptr<Staging> make_staging(std::size_t bytes) override {
    return std::make_unique<HostStaging>(bytes);
  }
  void clear(std::byte* on_device, std::size_t bytes) override { std::memset(on_device, 0, bytes); }
  void upload(std::byte* on_device, std::span<const std::byte> from) override {
    std::memcpy(on_device, from.data(), from.size());
  }
  void download(std::span<std::byte> to, const std::byte* on_device) override {
    std::memcpy(to.data(), on_device, to.size());
  }
  std::size_t workspace_bytes(const Op& /*op*/) override { return 0; }
  std::unique_ptr<Program> compile(const Ops& /*ops*/, const Memory& /*memory*/) override {
    return nullptr;
  }
  double exposed_reduce_seconds() override { return 0; }
};

class FeedRace : public ::testing::Test, protected NoiseStore {
 protected:
  static constexpr int batch = 2;
  static constexpr int loaders = 4;

  HostMemory device;
  Sampler sampler{index,
                  {.cases = {0, 1, 2},
                   .patch = {4, 16, 4},
                   .augmentation = {.foreground = 0.5F},
                   .batch = batch}};
  Graph graph{{}};
  CropInputs inputs = AugmentedBatch(graph, index.plan.network, 1, sampler.largest_crop()).crops;
  Executable executable{device, graph};
};

TEST_F(FeedRace, ManyLoadersSendEverySampleInItsTurn) {
  const auto source = stream_cases(index, {3 * voxels(extent)});
  Feed feed(sampler, *source, {7, {0, batch}}, loaders, device, inputs, executable);
  for (int sent = 0; sent < 300; ++sent) {
    feed.upload_next();
    std::array<IntensityChange, 1> intensities;
    const Crop crop = sampler.draw(*source, 7 + sent / batch, sent % batch, intensities).crop;
    std::vector<Half> wanted(voxels(crop.box.extent));
    copy_channels(cases[crop.case_index].image, extent, crop.box, wanted.data());
    std::vector<Half> image = executable.read<Half>(inputs.images);
    image.resize(wanted.size());
    ASSERT_EQ(checksum(image), checksum(wanted)) << sent;
  }
}

TEST_F(FeedRace, ALoadersFailureComesOutOnlyAtItsOwnSample) {
  constexpr std::size_t damaged = 1;
  ++index.rows[damaged].tables_checksum;
  const auto source = stream_cases(index);
  // Each feed ends while its loaders are at work.
  for (int first_step = 0; first_step < 20; ++first_step) {
    Feed feed(sampler, *source, {first_step, {0, batch}}, loaders, device, inputs, executable);
    for (int sent = 0; sampler.case_at(first_step + sent / batch, sent % batch) != damaged; ++sent)
      ASSERT_NO_THROW(feed.upload_next());
    EXPECT_THROW(feed.upload_next(), FeedError);
  }
}

}  // namespace
}  // namespace voxtrain::testing
