#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "voxtrain/feed/sampler.hpp"
#include "voxtrain/graph/executable.hpp"
#include "voxtrain/net/input.hpp"

namespace voxtrain {

/// A replica's slots of the global batch.
struct BatchShare {
  int first = 0;
  int count = 0;
};

/// Shares differ by one at most.
BatchShare share_of_batch(int batch, int replica, int replicas);

/// Data that could not be read. The device has been sent nothing of it.
class FeedError : public Error {
 public:
  using Error::Error;
};

/// The most that a feed holds of the host's memory, for micro-batches of `samples`.
std::int64_t feed_bytes(const Sampler& sampler, int samples, int threads);

/// Loader threads for a rank that has `cores`.
int default_loader_threads(const StoreIndex& store, bool is_streamed, bool on_gpu, int cores);

/// Threads that fetch this rank's micro-batches ahead of the device, into a ring of staging slots.
class Feed {
 public:
  struct Position {
    std::int64_t first_step = 0;
    BatchShare share;
  };

  Feed(const Sampler& sampler, const CaseSource& source, Position position, int threads,
       Device& device, const CropInputs& inputs, const Executable& executable);

  /// Sends the next micro-batch to the device. Returns the seconds spent waiting for its data.
  double upload_next();
  /// Of the images and masks that have been sent.
  [[nodiscard]] std::int64_t crop_bytes() const { return crop_bytes_; }

 private:
  struct Slot {
    std::unique_ptr<Staging> staging;
    std::vector<Staging::Piece> pieces;
    std::int64_t holds = -1;  ///< the micro-batch that is ready in it
    std::string failure;      ///< if it could not be filled
  };

  /// One of the step's inputs, and its place in every slot.
  struct Input {
    Tensor tensor;
    std::size_t offset = 0;
    std::byte* on_device = nullptr;
  };

  void work(const std::stop_token& stop);
  void fill(Slot& slot, std::int64_t micro_batch) const;

  const Sampler& sampler_;
  const CaseSource& source_;
  Position position_;
  Input geometries_;
  Input intensities_;
  Input images_;
  Input masks_;
  Input emphasis_;
  std::vector<Slot> ring_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::int64_t claimed_ = 0;  ///< micro-batches that a thread has started on
  std::int64_t uploaded_ = 0;
  std::int64_t released_ = 0;  ///< those whose slots may be filled again
  std::int64_t crop_bytes_ = 0;
  std::vector<std::jthread> threads_;  ///< last, so that they stop first
};

}  // namespace voxtrain
