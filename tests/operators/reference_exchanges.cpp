// The ranks hold the same values, and a sample has one part, which sends only to itself.
#include <cmath>

#include "reference.hpp"

namespace voxtrain::testing {

void apply(Reference& /*memory*/, const Wait& /*op*/) {}

void apply(Reference& memory, const AllReduce& op) {
  for (std::int64_t i = 0; i < op.values.elements(); ++i) memory.at(op.values, i) *= memory.ranks;
}

void apply(Reference& memory, const Exchange& op) {
  for (std::size_t i = 0; i < op.sends.size(); ++i)
    memory.fill(op.receives[i].tensor, [&](int sample, const Extent& at, int channel) {
      return memory.at(op.sends[i].tensor, sample, at, channel);
    });
}

void apply(Reference& memory, const CopySlices& op) {
  memory.fill(op.to, [&](int sample, const Extent& at, int channel) {
    const double before = memory.at(op.to, sample, at, channel);
    const int slice = at[op.taken.axis] - op.first;
    if (slice < 0 || slice >= op.taken.count) return before;
    Extent source = at;
    source[op.taken.axis] = op.taken.first + slice;
    return memory.at(op.from, sample, source, channel) + (op.accumulate ? before : 0);
  });
}

void apply(Reference& memory, const Clear& op) {
  memory.fill(op.values, [](auto...) { return 0.0; });
}

void apply(Reference& memory, const Merge& op) {
  using enum Merge::Rule;
  const std::int64_t count = op.result.elements();
  const auto parts = static_cast<int>(op.table.elements() / count);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto found = [&](int part, int before = 0) {
      return memory.at(op.table, part * count + i - before);
    };
    double result = op.rule == statistics && i % 4 < 2 ? found(0) : 0;
    if ((op.rule == moments && i % 2 == 1) || (op.rule == statistics && i % 4 == 3)) {
      // The mean of the squares, less the square of the mean.
      const double power = op.rule == moments ? -2 : 2;
      double whole_mean = 0;
      for (int part = 0; part < parts; ++part) {
        result += op.shares[part] * (std::pow(found(part), power) + std::pow(found(part, 1), 2));
        whole_mean += op.shares[part] * found(part, 1);
      }
      result = std::pow(result - whole_mean * whole_mean, 1 / power);
    } else {
      for (int part = 0; part < parts; ++part) {
        if (op.rule == statistics && i % 4 < 2) {
          result = i % 4 == 0 ? std::min(result, found(part)) : std::max(result, found(part));
        } else {
          result += found(part) * (op.rule == sum ? 1 : op.shares[part]);
        }
      }
    }
    memory.at(op.result, i) = result;
  }
}

}  // namespace voxtrain::testing
