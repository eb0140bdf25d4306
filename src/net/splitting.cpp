#include "voxtrain/net/splitting.hpp"

#include "voxtrain/net/network.hpp"

namespace voxtrain {

Split split_of(const NetworkPlan& network, int parts, int part) {
  if (parts == 1) return {};
  const Outline outline(network);
  std::vector aligned{network.patch};
  for (const Tensor& logits : outline.logits) aligned.push_back(logits.extent);
  std::optional<Split> split = best_split(outline.forward, parts, aligned);
  if (!split) fail("a patch of ", show(network.patch), " cannot have ", parts, " parts");
  split->part = part;
  return *split;
}

int choose_parts(const NetworkPlan& network, int ranks, std::optional<int> chosen,
                 int most_replicas, const std::function<bool(const Split&)>& fits) {
  const int most = std::min(std::ranges::max(network.patch), most_parts);
  std::vector<int> possible;
  for (int parts = 1; parts <= most; ++parts) {
    if (ranks % parts == 0) possible.push_back(parts);
  }
  if (chosen) {
    const int nearest = *std::prev(std::ranges::upper_bound(possible, *chosen));
    require<UsageError>(
        nearest == *chosen, "--split ", *chosen, ": ",
        *chosen > most ? concat("a patch of ", show(network.patch), " has ", most, " parts at most")
                       : concat("does not divide ", counted(ranks, "rank")),
        "; give --split ", nearest,
        *chosen > most ? "" : concat(", or run on ", round_up(ranks, *chosen), " ranks"));
    return *chosen;
  }
  // Where no split leaves so few replicas, some ranks stand by, and only the memory counts.
  if (ranks / possible.back() <= most_replicas)
    std::erase_if(possible, [&](int parts) { return ranks / parts > most_replicas; });
  return *std::find_if(possible.begin(), possible.end() - 1,
                       [&](int parts) { return fits(split_of(network, parts, parts - 1)); });
}

std::string show(const Split& split, const Extent& patch, int replicas) {
  std::vector<int> slices(split.parts);
  for (int part = 0; part < split.parts; ++part) slices[part] = split.slices_of(patch, part).count;
  return concat("each sample over ", split.parts, " ranks, as ", join(slices, "+"),
                " slices along ", "zyx"[split.axis], "; ", counted(replicas, "replica"));
}

}  // namespace voxtrain
