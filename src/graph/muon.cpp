#include "voxtrain/graph/muon.hpp"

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

}  // namespace voxtrain::muon
