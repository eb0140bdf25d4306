#include <algorithm>

#include "votes.hpp"
#include "voxtrain/base/stopping.hpp"
#include "voxtrain/cluster/launcher.hpp"

namespace voxtrain {

Vote Votes::mine() {
  constexpr double allocation_margin = 120;  // to finish a step and write a checkpoint
  Vote vote{.disk = writer_.status()};
  // The job may have other folds under way, on other ranks.
  if (StopScope::is_requested()) cluster_.call_halt();
  cluster_.progress();
  if (cluster_.is_halted()) {
    vote.stop = Stop::signal;
  } else if (stop_after_seconds_ && since_start_.seconds() >= *stop_after_seconds_) {
    vote.stop = Stop::stop_after;
  } else if (const auto left = allocation_seconds_left();
             left && *left < std::min(allocation_margin, since_start_.seconds())) {
    vote.stop = Stop::allocation;
  }
  return vote;
}

Vote Votes::count(std::span<const Vote> votes) {
  if (votes.front().disk.write_failed) writer_.flush();
  return {std::ranges::max(votes, {}, &Vote::stop).stop, votes.front().disk};
}

}  // namespace voxtrain
