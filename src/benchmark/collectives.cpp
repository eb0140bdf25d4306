#include "voxtrain/benchmark/collectives.hpp"

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/graph/executable.hpp"

namespace voxtrain {

double time_all_reduce(Device& device, const Mesh& ranks, int count, int repeats) {
  Graph graph({});
  const Tensor values = graph.array(DType::f32, count, Lifetime::persistent);
  const ProgramId sum = graph.add_program({AllReduce{values}, Wait()});
  Executable executable(device, graph);

  // Small whole numbers, whose sum is exact in any order.
  std::vector<float> terms(count);
  for (int i = 0; i < count; ++i) terms[i] = static_cast<float>(i % 7 + ranks.rank() % 64);
  executable.write(values, terms);
  executable.program(sum).run();
  int of_ranks = 0;
  for (int rank = 0; rank < ranks.size(); ++rank) of_ranks += rank % 64;
  const std::vector<float> sums = executable.read<float>(values);
  for (int i = 0; i < count; ++i) {
    const auto expected = static_cast<float>(i % 7 * ranks.size() + of_ranks);
    require(sums[i] == expected, "an all-reduce gave ", sums[i], " for ", expected,
            "; check this node's devices and links");
  }

  device.clear(executable.address(values), values.bytes());
  const Stopwatch watch;
  for (int i = 0; i < repeats; ++i) executable.program(sum).run();
  executable.read<float>(values.slice(0, 1));
  return watch.seconds() / repeats;
}

double time_exchange(Device& device, Mesh& ranks, int count, int repeats) {
  const int next = (ranks.part() + 1) % ranks.parts();
  const int previous = (ranks.part() + ranks.parts() - 1) % ranks.parts();
  Graph graph({});
  const Tensor sent = graph.array(DType::f32, count, Lifetime::persistent);
  const Tensor received = graph.like(sent, Lifetime::persistent);
  const ProgramId pass = graph.add_program(
      {Exchange{{{sent, next}}, {{received, previous}}}, Wait{Mesh::Axis::parts}});
  Executable executable(device, graph);

  const auto values_of = [&](int part) {
    std::vector<float> values(count);
    for (int i = 0; i < count; ++i) values[i] = static_cast<float>(i % 7 + part);
    return values;
  };
  executable.write(sent, values_of(ranks.part()));
  executable.program(pass).run();
  require(executable.read<float>(received) == values_of(previous),
          "a halo arrived changed; check this node's devices and links");

  const Stopwatch watch;
  for (int i = 0; i < repeats; ++i) executable.program(pass).run();
  executable.read<float>(received.slice(0, 1));
  return watch.seconds() / repeats;
}

}  // namespace voxtrain
