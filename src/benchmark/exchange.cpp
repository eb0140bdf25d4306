#include "voxtrain/benchmark/exchange.hpp"

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/graph/executable.hpp"

namespace voxtrain {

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
