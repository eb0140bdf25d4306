#include "timing.hpp"

#include <algorithm>

namespace voxtrain {
namespace {

double own_seconds(const PhaseSeconds& phases) { return phases.data + phases.compute; }

PhaseSeconds mean_of(std::span<const PhaseSeconds> ranks) {
  PhaseSeconds sum;
  for (const PhaseSeconds& phases : ranks) sum += phases;
  const auto count = static_cast<double>(std::max<std::size_t>(ranks.size(), 1));
  return {sum.data / count, sum.compute / count, sum.all_reduce / count};
}

int slowest_of(std::span<const PhaseSeconds> ranks) {
  return static_cast<int>(std::ranges::max_element(ranks, {}, own_seconds) - ranks.begin());
}

std::string percent(double part, double whole) {
  return fixed(whole > 0 ? 100 * part / whole : 0, 0) + "%";
}

}  // namespace

void Timing::add(std::span<const PhaseSeconds> ranks, StepRecord& record) {
  totals_.resize(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) totals_[rank] += ranks[rank];
  record.phases = mean_of(ranks);
  record.slowest_rank = slowest_of(ranks);
}

int Timing::slowest_rank() const { return slowest_of(totals_); }

std::string Timing::shares() const {
  const PhaseSeconds phases = mean_of(totals_);
  return concat("data ", percent(phases.data, phases.total()), ", compute ",
                percent(phases.compute, phases.total()), ", all-reduce ",
                percent(phases.all_reduce, phases.total()));
}

std::string Timing::verdict(const std::string& slowest_host, bool even, bool is_split) const {
  const PhaseSeconds phases = mean_of(totals_);
  const double lag = own_seconds(totals_.at(slowest_rank())) - own_seconds(phases);
  std::string text = "time: " + shares();
  if (totals_.size() > 1)
    text += concat("; rank ", slowest_rank(), " on ", slowest_host, " was the slowest, ",
                   percent(lag, own_seconds(phases)), " over the mean");

  const double waste = std::max(phases.data, phases.all_reduce);
  if (waste < 0.1 * phases.total())
    return text +
           "\nlimited by compute: more ranks or GPUs would help, or a smaller --patch-size or "
           "--channels";
  if (waste == phases.data)
    return text +
           "\nlimited by waiting for data: raise --loader-threads, or give each rank more cores; "
           "for a streamed store, raise --cache-size or add --cache-dir";
  if (is_split && even)
    return text +
           "\nlimited by the parts of a sample waiting for each other: a smaller --split would "
           "waste less, or one that divides the patch evenly";
  if (lag < phases.all_reduce / 2)
    return text +
           "\nlimited by all-reduce: a larger --batch-size would hide it; `voxtrain bench "
           "allreduce` measures the network";
  return text +
         (even ? "\nlimited by the slowest rank: check its node and binding with `voxtrain doctor`"
               : "\nlimited by uneven shares of the batch: make --batch-size a multiple of the "
                 "count of replicas");
}

}  // namespace voxtrain
