// gpu_check FILE.json [--small]: checks and times the CUDA device, with only NVIDIA's libraries.
// With --small, the timed steps are tiny; that is for compute-sanitizer and for the host harness.
#include <cmath>
#include <iomanip>
#include <iostream>

#include "descriptor.hpp"
#include "operators/table.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"
#include "voxtrain/net/step_benchmark.hpp"
#include "whole_steps.hpp"

namespace voxtrain::testing {
namespace {

// JSON by hand, since the machine may have no library for it.
using Fields = std::vector<std::pair<std::string, std::string>>;

std::string json_string(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return concat(std::quoted(text));
}

std::string json_number(double value) { return std::isfinite(value) ? concat(value) : "null"; }

std::string json_list(const std::vector<std::string>& items) {
  return concat("[\n", join(items, ",\n"), "]");
}

std::string json_object(const Fields& fields) {
  std::vector<std::string> items;
  for (const auto& [key, value] : fields) items.push_back(concat(json_string(key), ": ", value));
  return concat('{', join(items, ", "), '}');
}

const char* name_of(DType type) { return type == DType::bf16 ? "bf16" : "fp32"; }

class Check {
 public:
  explicit Check(const Gpu& gpu) : gpu_(gpu) {}

  void operators() {
    const auto device = make_device({});
    for (const DType type : {DType::f32, DType::bf16}) {
      for (const OperatorCase& entry : operator_table()) {
        attempt(concat(entry.name, ' ', name_of(type)), [&] {
          Trial trial({type, device->traits().channel_multiple});
          entry.build(trial);
          check_on_device(trial, *device);
        });
      }
    }
  }

  void whole_steps(DType type) {
    const auto steps_with = [&](const CudaOptions& options) {
      return steps_on_device(*make_device(options), type);
    };
    attempt(concat("whole steps against the reference ", name_of(type)), [&] {
      const auto device = make_device({});
      check_close(steps_on_device(*device, type), steps_in_reference(device->traits(), type),
                  type == DType::bf16 ? 2e-3 : 2e-5);
    });
    attempt(concat("captured steps equal uncaptured ones ", name_of(type)), [&] {
      check_close(steps_with({.deterministic = true}),
                  steps_with({.deterministic = true, .capture = false}), 0);
    });
  }

  void time(const std::string& name, const NetworkPlan& network, int batch, int steps) {
    attempt("timing " + name, [&] {
      const StepSpec spec{
          .network = network,
          .optimiser = {.kind = Optimiser::Kind::nesterov, .momentum = 0.99F, .clip_norm = 12},
          .precision = DType::bf16,
          .global_batch = batch,
          .micro_batch = batch};
      const StepTiming timing = time_step(*make_device({}), spec, batch, steps);
      std::vector<std::string> operations;
      for (const OpCost& cost : timing.costs) {
        operations.push_back(
            json_object({{"name", json_string(cost.name)},
                         {"seconds", json_number(cost.seconds)},
                         {"share", json_number(cost.seconds / timing.profiled_seconds())},
                         {"bytes_per_second", json_number(cost.bytes / cost.seconds)},
                         {"flops_per_second", json_number(cost.flops / cost.seconds)}}));
      }
      timings_.push_back(json_object({{"name", json_string(name)},
                                      {"network", json_string(show(network))},
                                      {"batch_size", concat(batch)},
                                      {"samples_per_second", json_number(batch / timing.seconds)},
                                      {"planned_bytes", concat(timing.planned_bytes)},
                                      {"operations", json_list(operations)}}));
      std::cout << profile_table(timing) << name << ": " << fixed(batch / timing.seconds, 1)
                << " samples/s on the " << gpu_.name << "\n\n";
    });
  }

  /// Returns whether all passed.
  bool report(const Path& file) {
    std::string properties = "null";
    attempt("export of the card's properties",
            [&] { properties = cuda::export_device_properties(gpu_.ordinal); });
    Fields versions;
    for (const auto& [name, version] : cuda_versions())
      versions.emplace_back(name, json_string(version));
    write_atomically(file, json_object({{"gpu", json_string(gpu_.name)},
                                        {"passed", failed_ == 0 ? "true" : "false"},
                                        {"versions", json_object(versions)},
                                        {"cudnn_device_properties", properties},
                                        {"checks", json_list(checks_)},
                                        {"timings", json_list(timings_)}}) +
                               '\n');
    std::cout << "wrote " << file.string() << '\n'
              << std::ssize(checks_) - failed_ << " passed, " << failed_ << " failed\n";
    return failed_ == 0;
  }

 private:
  std::unique_ptr<Device> make_device(CudaOptions options) {
    options.ordinal = gpu_.ordinal;
    options.deadline_seconds = 60;
    return make_cuda_device(options, alone_);
  }

  void attempt(const std::string& name, const std::function<void()>& work) {
    std::string error = "null";
    try {
      work();
    } catch (const std::exception& failure) {
      note("FAILED ", name, ": ", failure.what());
      error = json_string(failure.what());
      ++failed_;
    }
    checks_.push_back(json_object({{"name", json_string(name)}, {"error", error}}));
  }

  Gpu gpu_;
  Alone alone_;
  int failed_ = 0;
  std::vector<std::string> checks_;
  std::vector<std::string> timings_;
};

bool run(const std::vector<std::string>& words) {
  const bool small = words.size() == 2 && words[1] == "--small";
  require(words.size() == 1 || small, "usage: gpu_check FILE.json [--small]");
  const GpuSearch search = find_gpu(0, true);
  if (!search.gpu) fail(search.why_not);

  Check check(*search.gpu);
  check.operators();
  for (const DType type : {DType::f32, DType::bf16}) check.whole_steps(type);
  const NetworkPlan hippocampus = plan_network({.median_extent = {36, 50, 35}, .classes = 3});
  if (small) {
    check.time("small", with_overrides(hippocampus, {1, 1, 1}, {Extent{8, 8, 8}, {8, 8}}), 2, 1);
  } else {
    check.time("Hippocampus, batch 2", hippocampus, 2, 50);
    check.time("Hippocampus, batch 9", hippocampus, 9, 50);
    check.time("128x128x128, batch 2",
               plan_network({.median_extent = {128, 128, 128}, .classes = 3}), 2, 20);
  }
  return check.report(words[0]);
}

}  // namespace
}  // namespace voxtrain::testing

int main(int count, char** words) try {
  return voxtrain::testing::run({words + 1, words + count}) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "gpu_check: " << error.what() << '\n';
  return 1;
}
