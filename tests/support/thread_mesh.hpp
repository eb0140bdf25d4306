// The parts of one sample, as threads. A message lands only at the wait for it.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "voxtrain/base/files.hpp"
#include "voxtrain/graph/mesh.hpp"

namespace voxtrain::testing {

struct PostOffice {
  std::mutex mutex;
  std::condition_variable has_mail;
  std::map<std::pair<int, int>, std::deque<Bytes>> mail;  ///< by sender and receiver
};

class ThreadMesh final : public Mesh, private RankGroup {
 public:
  ThreadMesh(PostOffice& post, int part, int parts) : post_(post), part_(part), parts_(parts) {}

  [[nodiscard]] int rank() const override { return part_; }
  [[nodiscard]] int size() const override { return parts_; }
  RankGroup& group(Axis axis) override { return axis == Axis::parts ? *this : alone_.group(axis); }
  void progress() override {}

 private:
  void start_sum(std::span<float> /*values*/) override { fail("parts only send messages"); }
  void start_sum_for(std::span<float> values, int /*owner*/) override { start_sum(values); }
  void start_broadcast(std::span<std::byte> /*bytes*/, int /*owner*/) override {
    fail("parts only send messages");
  }
  void start_all_gather(std::span<std::byte> /*all*/) override { fail("parts only send messages"); }

  void start_send(std::span<const std::byte> bytes, int to) override {
    const std::scoped_lock lock(post_.mutex);
    post_.mail[{part_, to}].emplace_back(bytes.begin(), bytes.end());
    post_.has_mail.notify_all();
  }

  void start_receive(std::span<std::byte> bytes, int from) override {
    std::ranges::fill(bytes, std::byte{0xff});
    awaited_.emplace_back(bytes, from);
  }

  void wait() override {
    std::unique_lock lock(post_.mutex);
    for (const auto& [bytes, from] : std::exchange(awaited_, {})) {
      std::deque<Bytes>& queue = post_.mail[{from, part_}];
      require(
          post_.has_mail.wait_for(lock, std::chrono::seconds(60), [&] { return !queue.empty(); }) &&
              queue.front().size() == bytes.size(),
          "the parts' messages do not match");
      std::ranges::copy(queue.front(), bytes.begin());
      queue.pop_front();
    }
  }

  PostOffice& post_;
  int part_;
  int parts_;
  Alone alone_;
  std::vector<std::pair<std::span<std::byte>, int>> awaited_;
};

}  // namespace voxtrain::testing
