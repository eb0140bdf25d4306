#include <algorithm>
#include <iomanip>

#include "voxtrain/base/text.hpp"
#include "voxtrain/graph/profile.hpp"

namespace voxtrain {

void StepTiming::add(const Op& op, double op_seconds, double bytes) {
  auto cost = std::ranges::find(costs, name_of(op), &OpCost::name);
  if (cost == costs.end()) cost = costs.insert(cost, {std::string(name_of(op))});
  ++cost->count;
  cost->seconds += op_seconds;
  cost->bytes += bytes;
  cost->flops += flops_of(op);
  std::ranges::sort(costs, std::greater{}, &OpCost::seconds);
}

void StepTiming::add_profile(Executable& executable, const Graph& graph, ProgramId program) {
  const Ops& ops = graph.programs()[program];
  const std::vector<double> op_seconds = executable.program(program).profile();
  for (std::size_t i = 0; i < ops.size(); ++i)
    add(ops[i], op_seconds[i], static_cast<double>(bytes_of(ops[i])));
}

double StepTiming::profiled_seconds() const {
  double total = 0;
  for (const OpCost& cost : costs) total += cost.seconds;
  return total;
}

std::string profile_table(const StepTiming& timing) {
  using std::setw;
  const double total = timing.profiled_seconds();
  std::string table = "       ms  share     GB/s  GFLOP/s  operation\n";
  for (const OpCost& cost : timing.costs) {
    table += concat(
        setw(9), fixed(1e3 * cost.seconds, 2), setw(6), fixed(100 * cost.seconds / total, 1), '%',
        setw(9), fixed(cost.bytes / cost.seconds / 1e9, 1), setw(9),
        cost.flops > 0 ? fixed(cost.flops / cost.seconds / 1e9, 0) : "", "  ", cost.name, '\n');
  }
  return table;
}

}  // namespace voxtrain
