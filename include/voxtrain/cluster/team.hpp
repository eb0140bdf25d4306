#pragma once

#include "voxtrain/cluster/cluster.hpp"
#include "voxtrain/graph/device.hpp"

namespace voxtrain {

/// Collective. Gives each sample as many ranks as any of them will `choose`.
void divide_ranks(Cluster& cluster, Device& device, const std::function<int()>& choose);

/// Some replicas, with all their parts, that share one piece of work. They vote before each
/// exchange, so that any of them can fail or stop without leaving the others waiting.
class Team {
 public:
  /// This rank's replica.
  explicit Team(Mesh& mesh);
  /// Collective. All replicas, in `count` teams of nearly equal size.
  Team(Cluster& cluster, int count);

  /// Among the teams.
  [[nodiscard]] int index() const { return index_; }
  [[nodiscard]] int replicas() const { return ranks_->size() / parts_.size(); }
  /// One rank does.
  [[nodiscard]] bool leads() const { return ranks_->rank() == 0; }

  /// Every rank of the team calls this, and makes the calls below within `work`. Once one has left
  /// that, by any way, the others' votes fail. Calls may nest, after a vote of the whole team.
  void share(const std::function<void()>& work);

  /// Deals the next task to one of the replicas. Returns whether that is this one.
  bool takes_next();
  /// A vote among the parts of this replica, before they exchange anything.
  bool replica_goes_on();
  /// A vote of the whole team, for the least of their positive `values`. Zero if it fails.
  int agree(int value = 1);
  /// Follows a vote of the whole team.
  void sum(std::span<float> values);

 private:
  bool poll_replica(bool wish);

  RankGroup& parts_;
  std::unique_ptr<RankGroup> own_group_;
  RankGroup* ranks_;
  int index_;
  int tasks_dealt_ = 0;
  bool has_replica_ = true;  ///< still at work
  bool has_team_ = true;     ///< likewise
};

}  // namespace voxtrain
