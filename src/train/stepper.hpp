#pragma once

#include <array>

#include "voxtrain/feed/feed.hpp"
#include "voxtrain/graph/profile.hpp"
#include "voxtrain/net/network_task.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain {

/// One rank's side of training: the step on its device, and the feed that supplies it.
class Stepper {
 public:
  /// `spec.micro_batch` must divide the share. Tensors that `learnt` lacks start afresh from
  /// `seed`.
  Stepper(Device& device, const StepSpec& spec, const LearntState& learnt, std::uint64_t seed);

  /// Stops the feed, whose threads use the sampler.
  struct StopFeed {
    void operator()(Stepper* stepper) const { stepper->feed_.reset(); }
  };
  using Feeding = std::unique_ptr<Stepper, StopFeed>;
  /// There is one feed at a time.
  [[nodiscard]] Feeding feed(const Sampler& sampler, const CaseSource& source,
                             Feed::Position position, int threads);

  /// Takes the feed's next share of a batch forward only. By sample and output.
  std::vector<Miss> probe();

  /// Queues a step. The times are those that the host saw since the last one.
  PhaseSeconds step(float learning_rate);
  /// Why a step's data could not be read, if so. That step changes nothing on any rank.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  /// The reports that are due, oldest first. The newest stay on the device unless `all` are
  /// wanted, so that the host does not wait for the step it has just queued.
  std::vector<StepReport> take_reports(bool all);

  /// Collective. Takes the last batch again, an operation at a time. That changes the weights.
  StepTiming profile();

  /// Collective, since only a filter's owner has its exact values and its velocity.
  [[nodiscard]] LearntState learnt(RankGroup& ranks);
  [[nodiscard]] std::uint32_t parameters_checksum();
  [[nodiscard]] std::size_t planned_bytes() const { return executable_.bytes(); }
  /// Parameters that did not come from `learnt`.
  [[nodiscard]] const std::vector<std::string>& fresh_parameters() const { return fresh_; }

 private:
  /// A step's learning rate on its way to the device, and its report on the way back.
  struct Mailbox {
    std::unique_ptr<Staging> rate;
    std::unique_ptr<Staging> report;
  };

  double upload_next();
  void receive_until(std::int64_t steps);

  static constexpr int steps_in_flight = 2;
  Device& device_;
  const NetworkTask& task_;
  TrainingGraph graph_;
  Executable executable_;
  std::vector<std::string> fresh_;
  std::array<Mailbox, steps_in_flight + 1> mailboxes_;
  std::unique_ptr<Feed> feed_;
  std::string failure_;
  int micro_batches_ = 1;
  std::int64_t queued_ = 0;
  std::int64_t received_ = 0;
  std::vector<StepReport> reports_;
  double exposed_seconds_ = 0;
};

}  // namespace voxtrain
