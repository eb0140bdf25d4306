// one_step cpu|cuda NET.json BATCH.h5 RESULT.h5: a given network's logits and gradients, for
// tests/system/own_networks.py to hold against PyTorch's.
#include <iostream>

#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"
#include "voxtrain/model/network_file.hpp"
#include "voxtrain/net/training_graph.hpp"

namespace voxtrain {
namespace {

constexpr h5::Format format{"voxtrain test fixture", 1};

std::vector<float> repitched(const std::vector<float>& values, std::size_t from, std::size_t to) {
  std::vector<float> result(values.size() / from * to);
  for (std::size_t voxel = 0; voxel < values.size() / from; ++voxel)
    std::copy_n(&values[voxel * from], std::min(from, to), &result[voxel * to]);
  return result;
}

void take_step(Device& device, const NetworkFile& file, const h5::File& batch, const Path& output) {
  const auto shape = batch.read<int>("shape");  // samples, three sides, channels and classes
  NetworkPlan plan{.input_channels = shape[4],
                   .classes = shape[5],
                   .patch = {shape[1], shape[2], shape[3]},
                   .given = file.network};
  if (batch.dims("labels").size() == 1) plan.task = tasks::Classification();
  check_plan(plan);
  TrainingGraph step({.network = plan, .global_batch = shape[0], .micro_batch = shape[0]},
                     device.traits());
  const Tensor& logits = step.logits.front();
  step.graph.keep(logits);
  Executable executable(device, step.graph);
  std::vector<float> flat(step.parameters.flat().elements());
  require(take_weights(file.weights, step.parameters, flat).empty(), "some weights are missing");
  step.write_parameters(executable, flat);
  executable.write(step.input,
                   repitched(batch.read<float>("images"), step.input.channels, step.input.pitch));
  executable.write(step.labels, batch.read<std::uint8_t>("labels"));
  executable.program(step.accumulate).run();

  h5::File result = h5::File::create(output, format);
  result.write("logits", repitched(executable.read<float>(logits), logits.pitch, logits.channels));
  result.write("loss", executable.read<float>(step.state.loss));
  write_weights(result, "gradients",
                to_weights(step.parameters, executable.read<float>(step.state.gradients)));
  result.close();
}

}  // namespace
}  // namespace voxtrain

int main(int count, char** words) try {
  using namespace voxtrain;
  require(count == 5, "usage: one_step cpu|cuda NET.json BATCH.h5 RESULT.h5");
  Alone alone;
  const auto device = std::string(words[1]) == "cpu"
                          ? make_cpu_device({}, alone)
                          : make_cuda_device({.deterministic = true}, alone);
  take_step(*device, read_network(words[2]), h5::File::open(words[3], format, "write it again"),
            words[4]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
