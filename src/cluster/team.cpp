#include "voxtrain/cluster/team.hpp"

#include "communicators.hpp"

namespace voxtrain {
namespace {

int least_in(RankGroup& group, int value) {
  std::vector<int> values(group.size(), value);
  group.start_all_gather(std::as_writable_bytes(std::span(values)));
  group.wait();
  return std::ranges::min(values);
}

}  // namespace

void divide_ranks(Cluster& cluster, Device& device, const std::function<int()>& choose) {
  cluster.divide(std::ranges::max(cluster.gather_one(cluster.together(choose))));
  if (cluster.parts() > 1) device.connect_parts();
}

Team::Team(Mesh& mesh)
    : parts_(mesh.group(Mesh::Axis::parts)), ranks_(&parts_), index_(mesh.replica()) {}

Team::Team(Cluster& cluster, int count) : Team(cluster) {
  if (count == cluster.replicas()) return;
  index_ = cluster.replica() * count / cluster.replicas();
  own_group_ = std::make_unique<MpiGroup>(cluster.communicators(), index_,
                                          cluster.replica() * cluster.parts() + cluster.part());
  ranks_ = own_group_.get();
}

void Team::share(const std::function<void()>& work) {
  const auto leave = [&] {
    agree(0);
    tasks_dealt_ = 0;
    has_replica_ = has_team_ = true;
  };
  try {
    work();
  } catch (...) {
    leave();
    throw;
  }
  leave();
}

bool Team::takes_next() { return tasks_dealt_++ % replicas() == ranks_->rank() / parts_.size(); }

bool Team::poll_replica(bool wish) {
  has_replica_ = has_replica_ && least_in(parts_, wish ? 1 : 0) > 0;
  return has_replica_;
}

bool Team::replica_goes_on() { return poll_replica(true); }

int Team::agree(int value) {
  if (!has_team_) return 0;
  // A part that leaves cannot know which of the two votes its replica is at, so both begin alike.
  const int least = least_in(*ranks_, poll_replica(value > 0) ? value : 0);
  has_team_ = least > 0;
  return least;
}

void Team::sum(std::span<float> values) {
  ranks_->start_sum(values);
  ranks_->wait();
}

}  // namespace voxtrain
