#include "views.hpp"

#include "operators/table.hpp"

namespace voxtrain::testing {

std::set<std::string> check_views(const std::function<std::unique_ptr<Device>(CudaOptions)>& make) {
  std::set<std::string> met;
  bool is_any_left = true;
  const auto note_view = [&](const TrialRecord& trial) {
    const std::string view = split(trial.chosen, ':').front();
    if (view == "plain") return;
    is_any_left = true;
    met.insert(concat(split(trial.convolution, ' ').at(1), ' ', view));
  };
  for (std::size_t place = 1; std::exchange(is_any_left, false); ++place) {
    const auto device = make({.deterministic = true, .view = place, .on_trial = note_view});
    for (const OperatorCase& entry : operator_table()) {
      if (!entry.name.starts_with("viewed") && !entry.name.starts_with("transposed") &&
          entry.name != "gradients_add_up")
        continue;
      Trial trial({DType::bf16, gpu_channel_multiple});
      entry.build(trial);
      try {
        check_on_device(trial, *device);
      } catch (const Error& error) {
        fail(entry.name, " in view ", place, ": ", error.what());
      }
    }
  }
  return met;
}

}  // namespace voxtrain::testing
