#include <algorithm>
#include <numeric>

#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/node_memory.hpp"
#include "voxtrain/store/case_source.hpp"
#include "voxtrain/store/shard.hpp"

namespace voxtrain {
namespace {

/// Where each case starts in the node's memory, and then where the last one ends.
std::vector<std::size_t> lay_out(const StoreIndex& index) {
  std::vector<std::size_t> starts{0};
  for (std::size_t i = 0; i < index.rows.size(); ++i) {
    starts.push_back(
        starts.back() +
        round_up(index.rows[i].foreground_count * sizeof(ForegroundRow) + index.case_bytes(i), 64));
  }
  return starts;
}

class ResidentCases final : public CaseSource {
 public:
  ResidentCases(Cluster& cluster, const StoreIndex& index, std::vector<std::size_t> starts)
      : index_(index),
        stream_(stream_cases(index)),
        starts_(std::move(starts)),
        memory_(cluster, starts_.back()) {
    // Ranks take turns node by node, and each reads an equal run of bytes, so that what a node
    // has read is one range and a rank opens few shards.
    std::vector<int> first_turn(cluster.node_count() + 1);
    for (int rank = 0; rank < cluster.size(); ++rank) ++first_turn[cluster.node_of(rank) + 1];
    std::partial_sum(first_turn.begin(), first_turn.end(), first_turn.begin());
    const auto first_case = [&](int turn) -> std::size_t {
      return std::ranges::lower_bound(starts_, starts_.back() * turn / cluster.size()) -
             starts_.begin();
    };

    const int turn = first_turn[cluster.node()] + cluster.node_rank();
    cluster.together([&] { read_cases(cluster, first_case(turn), first_case(turn + 1)); });
    std::vector<std::size_t> bounds(first_turn.size());
    std::ranges::transform(first_turn, bounds.begin(),
                           [&](int first) { return starts_[first_case(first)]; });
    memory_.exchange(bounds);
  }

  void read(const Crop& crop, Half* image, Label* mask) const override {
    const Place place = place_of(crop.case_index);
    const Extent& extent = index_.rows[crop.case_index].geometry.extent;
    if (image != nullptr) copy_channels(place.image, extent, crop.box, image);
    if (mask != nullptr) copy_channels(place.mask, extent, crop.box, mask);
  }

  [[nodiscard]] std::vector<ForegroundRow> foreground(std::size_t index) const override {
    const std::span rows = place_of(index).foreground;
    return {rows.begin(), rows.end()};
  }

  [[nodiscard]] Volume<Label> original_mask(std::size_t index) const override {
    return stream_->original_mask(index);
  }
  [[nodiscard]] Traffic traffic() const override { return stream_->traffic(); }

 private:
  struct Place {
    std::span<ForegroundRow> foreground;
    std::span<Half> image;
    std::span<Label> mask;
  };

  [[nodiscard]] Place place_of(std::size_t index) const {
    const CaseRow& row = index_.rows[index];
    const std::size_t count = voxels(row.geometry.extent);
    const std::span foreground(reinterpret_cast<ForegroundRow*>(&memory_.bytes()[starts_[index]]),
                               row.foreground_count);
    const std::span image(reinterpret_cast<Half*>(foreground.data() + foreground.size()),
                          count * index_.plan.channels.size());
    return {foreground,
            image,
            {reinterpret_cast<Label*>(image.data() + image.size()),
             static_cast<std::size_t>(voxels(index_.mask_extent(index)))}};
  }

  void read_cases(Cluster& cluster, std::size_t first, std::size_t last) {
    CaseReader reader(index_);
    Progress progress("loading", "cases");
    for (std::size_t index = first; index < last; ++index) {
      const Place place = place_of(index);
      if (is_remote(index_.folder)) {
        stream_->read({index, {.extent = index_.rows[index].geometry.extent}}, place.image.data(),
                      place.mask.empty() ? nullptr : place.mask.data());
        std::ranges::copy(stream_->foreground(index), place.foreground.begin());
      } else {
        reader.read(index, place.image, place.mask, place.foreground);
      }
      cluster.progress();
      const auto done = static_cast<std::int64_t>(index + 1 - first);
      progress.update(done * cluster.size(),
                      static_cast<std::int64_t>(last - first) * cluster.size());
    }
  }

  const StoreIndex& index_;
  std::unique_ptr<CaseSource> stream_;
  std::vector<std::size_t> starts_;
  NodeMemory memory_;
};

}  // namespace

std::unique_ptr<CaseSource> load_resident(Cluster& cluster, const StoreIndex& index) {
  std::vector<std::size_t> starts = lay_out(index);
  cluster.together([&] {
    // MPI backs the memory with /dev/shm only where ranks share it.
    const std::int64_t room = cluster.node_size() > 1 ? shareable_memory() : available_memory();
    require(static_cast<std::int64_t>(starts.back()) <= room, index.folder.string(), ": needs ",
            show_bytes(starts.back()), " of memory and /dev/shm on each node, but ",
            cluster.host_of(cluster.rank()), " has ", show_bytes(room),
            "; give --load streamed, or give the job more");
  });
  return std::make_unique<ResidentCases>(cluster, index, std::move(starts));
}

}  // namespace voxtrain
