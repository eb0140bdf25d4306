#include "voxtrain/graph/muon.hpp"

#include <algorithm>

namespace voxtrain::muon {

std::vector<Segment> segments_of(const Update& op) {
  using Kind = Optimiser::Kind;
  std::vector<Segment> segments;
  std::int64_t done = 0;
  const auto fill_to = [&](std::int64_t end) {
    const Kind rule = op.optimiser.kind == Kind::muon ? Kind::adamw : op.optimiser.kind;
    if (end > done) segments.push_back({done, end - done, rule});
  };
  for (const Tensor& filter : op.filters) {
    const auto first = static_cast<std::int64_t>(filter.offset / sizeof(float));
    fill_to(first);
    segments.push_back({first, filter.elements(), Kind::muon, filter.batch,
                        static_cast<int>(filter.elements() / filter.batch)});
    done = round_up(first + filter.elements(), 4);
  }
  fill_to(op.parameters.elements());
  return segments;
}

std::vector<Segment> dealt_filters(const Update& op, int ranks) {
  const auto cost = [](const Segment& filter) {
    return std::int64_t{filter.rows} * filter.rows *
           (2 * filter.columns + std::ssize(newton_schulz) * filter.rows);
  };
  std::vector<Segment> filters = segments_of(op);
  std::erase_if(filters, [](const Segment& one) { return one.rule != Optimiser::Kind::muon; });
  std::ranges::stable_sort(filters, std::greater{}, cost);
  std::vector<std::int64_t> loads(ranks);
  for (Segment& filter : filters) {
    filter.owner = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[filter.owner] += cost(filter);
  }
  return filters;
}

}  // namespace voxtrain::muon
