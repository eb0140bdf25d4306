#include "voxtrain/graph/muon.hpp"

#include <algorithm>

namespace voxtrain::muon {
namespace {

std::int64_t cost_of(const Segment& filter) {
  return std::int64_t{filter.rows} * filter.rows *
         (2 * filter.columns + std::ssize(newton_schulz) * filter.rows);
}

void deal(std::vector<Segment>& segments, int ranks) {
  std::vector<Segment*> filters;
  for (Segment& segment : segments) {
    if (segment.rule == Optimiser::Kind::muon) filters.push_back(&segment);
  }
  std::ranges::stable_sort(filters, std::greater{},
                           [](const Segment* filter) { return cost_of(*filter); });
  std::vector<std::int64_t> loads(ranks);
  for (Segment* filter : filters) {
    filter->owner = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[filter->owner] += cost_of(*filter);
  }
}

}  // namespace

std::vector<Segment> segments_of(const Update& op) {
  using Kind = Optimiser::Kind;
  std::vector<Segment> segments;
  std::int64_t done = 0;
  const auto fill_to = [&](std::int64_t end) {
    const Kind rule = op.optimiser.kind == Kind::muon ? Kind::adamw : op.optimiser.kind;
    if (end > done) segments.push_back({{done, end - done}, rule});
  };
  std::vector<Segment> special;
  const auto run_of = [](const Tensor& part) {
    return Share{static_cast<std::int64_t>(part.offset / sizeof(float)), part.elements()};
  };
  for (const Tensor& filter : op.filters)
    special.push_back({run_of(filter), Kind::muon, filter.batch,
                       static_cast<int>(filter.elements() / filter.batch)});
  for (const Tensor& part : op.held) special.push_back({run_of(part), Kind::adamw, 0, 0, true});
  std::ranges::sort(special, {}, &Segment::first);
  for (const Segment& segment : special) {
    fill_to(segment.first);
    segments.push_back(segment);
    done = round_up(segment.end(), 4);
  }
  fill_to(op.parameters.elements());
  deal(segments, op.ranks);
  return segments;
}

std::vector<Share> filter_shares(const Update& op) {
  std::vector<Share> shares;
  for (const Share& share : segments_of(op)) {
    if (share.owner != Share::everyone) shares.push_back(share);
  }
  return shares;
}

std::vector<Segment> own_filters(const Update& op, int rank) {
  std::vector<Segment> filters = segments_of(op);
  std::erase_if(filters, [&](const Segment& segment) { return segment.owner != rank; });
  std::ranges::stable_sort(filters, std::greater{}, cost_of);
  return filters;
}

std::vector<Share> counted_runs(const Update& op, int rank) {
  if (!op.deals_filters()) return {{0, op.parameters.elements()}};
  std::vector<Share> runs;
  for (const Share& share : segments_of(op)) {
    // The last rank has the least to step.
    if ((share.owner == Share::everyone ? op.ranks - 1 : share.owner) != rank) continue;
    if (runs.empty() || runs.back().end() != share.first) runs.push_back({share.first});
    runs.back().count += share.count;
  }
  return runs;
}

}  // namespace voxtrain::muon
