#include "stepper.hpp"

#include <cstring>
#include <limits>

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/base/vectors.hpp"
#include "voxtrain/compression/checksum.hpp"
#include "voxtrain/graph/muon.hpp"

namespace voxtrain {

Stepper::Stepper(Device& device, const StepSpec& spec, const LearntState& learnt,
                 std::uint64_t seed)
    : device_(device),
      task_(part_of<NetworkTask>(spec.network.task)),
      graph_(spec, device.traits()),
      executable_(device, graph_.graph),
      exposed_seconds_(device.exposed_reduce_seconds()) {
  graph_.write_constants(executable_);
  const Update& state = graph_.state;
  std::vector<float> flat(state.parameters.elements());
  fresh_ = take_weights(learnt.parameters, graph_.parameters, flat);
  for (const Parameter& parameter : graph_.parameters.list()) {
    if (std::ranges::count(fresh_, parameter.name) > 0)
      Parameters::initialise(parameter, seed, flat);
  }
  graph_.write_parameters(executable_, flat);
  for (const auto& [tensor, weights] :
       {std::pair{state.velocity, &learnt.velocity}, {state.squares, &learnt.squares}}) {
    if (tensor.elements() == 0) continue;
    std::ranges::fill(flat, 0.0F);
    take_weights(*weights, graph_.parameters, flat);
    executable_.write(tensor, flat);
  }
  executable_.write(state.report,
                    std::array{StepReport{.updates = static_cast<float>(learnt.updates)}});
  for (Mailbox& mailbox : mailboxes_)
    mailbox = {device.make_staging(sizeof(float)), device.make_staging(sizeof(StepReport))};
}

Stepper::Feeding Stepper::feed(const Sampler& sampler, const CaseSource& source,
                               Feed::Position position, int threads) {
  if (position.share.count == 0) return {};
  micro_batches_ = position.share.count / graph_.input.batch;
  feed_ = std::make_unique<Feed>(sampler, source, position, threads, device_, graph_.crops,
                                 executable_);
  return Feeding(this);
}

double Stepper::upload_next() try {
  return feed_ && failure_.empty() ? feed_->upload_next() : 0;
} catch (const FeedError& error) {
  // The others are waiting for this rank's gradient, and one that is not finite makes all skip.
  failure_ = error.what();
  executable_.write(graph_.state.gradients, std::array{std::numeric_limits<float>::quiet_NaN()});
  return 0;
}

std::vector<Miss> Stepper::probe() {
  std::vector<Miss> misses;
  for (int i = 0; feed_ && i < micro_batches_; ++i) {
    upload_next();
    executable_.program(graph_.probe).run();
    append(misses, task_.misses(executable_, graph_));
  }
  return misses;
}

PhaseSeconds Stepper::step(float learning_rate) {
  const Stopwatch watch;
  PhaseSeconds phases;
  for (int left = micro_batches_; left > 0; --left) {
    phases.data += upload_next();
    executable_.program(left > 1 ? graph_.accumulate : graph_.accumulate_last).run();
  }

  Mailbox& mailbox = mailboxes_[queued_++ % mailboxes_.size()];
  mailbox.rate->wait();
  std::memcpy(mailbox.rate->host().data(), &learning_rate, sizeof learning_rate);
  mailbox.rate->upload(std::array{
      Staging::Piece{0, sizeof learning_rate, executable_.address(graph_.state.learning_rate)}});
  executable_.program(graph_.update).run();
  mailbox.report->download({0, sizeof(StepReport), executable_.address(graph_.state.report)});
  receive_until(queued_ - steps_in_flight);

  const double exposed = device_.exposed_reduce_seconds();
  const double busy = watch.seconds() - phases.data;
  phases.all_reduce = std::min(exposed - std::exchange(exposed_seconds_, exposed), busy);
  phases.compute = busy - phases.all_reduce;
  return phases;
}

void Stepper::receive_until(std::int64_t steps) {
  for (; received_ < steps; ++received_) {
    Staging& report = *mailboxes_[received_ % mailboxes_.size()].report;
    report.wait();
    std::memcpy(&reports_.emplace_back(), report.host().data(), sizeof(StepReport));
  }
}

std::vector<StepReport> Stepper::take_reports(bool all) {
  if (all) receive_until(queued_);
  return std::exchange(reports_, {});
}

StepTiming Stepper::profile() {
  StepTiming timing;
  for (int left = micro_batches_; left > 0; --left)
    timing.add_profile(executable_, graph_.graph,
                       left > 1 ? graph_.accumulate : graph_.accumulate_last);
  timing.add_profile(executable_, graph_.graph, graph_.update);
  return timing;
}

LearntState Stepper::learnt(RankGroup& ranks) {
  const Update& state = graph_.state;
  const auto gathered = [&](const Tensor& tensor, const Tensor& of_owners) {
    std::vector<float> flat = executable_.read<float>(tensor);
    for (const auto& [first, count, owner] : muon::filter_shares(state)) {
      const std::span values = std::span(flat).subspan(first, count);
      if (owner == ranks.rank() && of_owners.buffer != tensor.buffer)
        std::ranges::copy(executable_.read<float>(of_owners.slice(first, static_cast<int>(count))),
                          values.begin());
      if (state.deals_filters()) ranks.start_broadcast(std::as_writable_bytes(values), owner);
    }
    ranks.wait();
    return to_weights(graph_.parameters, flat);
  };
  return {gathered(state.parameters, state.exact_filters()),
          gathered(state.velocity, state.velocity),
          state.squares.elements() > 0
              ? to_weights(graph_.parameters, executable_.read<float>(state.squares))
              : Weights(),
          static_cast<std::int64_t>(executable_.read<StepReport>(state.report).front().updates)};
}

std::uint32_t Stepper::parameters_checksum() {
  return checksum(executable_.read<float>(graph_.state.parameters));
}

}  // namespace voxtrain
