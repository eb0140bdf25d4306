// Checks and times the CUDA device, with only NVIDIA's libraries.
#include <iostream>

#include "full_size.hpp"
#include "operators/table.hpp"
#include "report.hpp"
#include "views.hpp"
#include "voxtrain/device/cpu/cpu_device.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"
#include "whole_steps.hpp"

namespace voxtrain::testing {
namespace {

constexpr const char* usage =
    R"(usage: gpu_check FILE.json [--small] [--cpu THREADS] [--engine-cache FILE]
  --small         tiny networks in place of the full-size ones, as for compute-sanitizer
  --cpu           check the CPU device instead
  --engine-cache  keep the choices of cuDNN's engines there)";

struct Request {
  Path file;
  bool small = false;
  int cpu_threads = 0;
  Path engine_cache;
};

Request request_from(const std::vector<std::string>& words) {
  require(!words.empty() && !words[0].starts_with("--"), usage);
  Request request{words[0]};
  for (std::size_t i = 1; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size();
    if (words[i] == "--small") {
      request.small = true;
    } else if (words[i] == "--engine-cache" && has_value) {
      request.engine_cache = words[++i];
    } else {
      require(words[i] == "--cpu" && has_value, usage);
      const std::int64_t threads = parse_integer(words[++i]).value_or(0);
      require(threads > 0 && threads <= 4096, usage);
      request.cpu_threads = static_cast<int>(threads);
    }
  }
  return request;
}

const char* name_of(DType type) { return type == DType::bf16 ? "bf16" : "fp32"; }

constexpr Optimiser sgd{.kind = Optimiser::Kind::nesterov, .momentum = 0.99F, .clip_norm = 12};
constexpr Optimiser muon{.kind = Optimiser::Kind::muon, .momentum = 0.7F, .weight_decay = 0.2F};

class Check {
 public:
  Check(const Request& request, const std::optional<Gpu>& gpu)
      : request_(request),
        gpu_(gpu),
        device_(make_device(
            {.on_trial = [this](const TrialRecord& trial) { report_.add_trial(trial); }})),
        report_(request.file, gpu ? gpu->name : device_->traits().description) {}

  bool run() {
    if (gpu_) {
      report_.attempt("export of the card's properties", [&, ordinal = gpu_->ordinal] {
        report_.cudnn_properties = cudnn_device_properties(ordinal);
      });
    }
    for (const DType type : {DType::f32, DType::bf16}) {
      operators(type);
      whole_steps(type, Optimiser::Kind::nesterov);
      whole_steps(type, Optimiser::Kind::muon);
    }

    if (gpu_) {
      report_.attempt("views of convolutions", [&] {
        check_views([this](const CudaOptions& options) { return make_device(options); });
      });
    }

    const NetworkPlan hippocampus = plan_network({.median_extent = {36, 50, 35}, .classes = 3});
    const NetworkPlan large = plan_network({.median_extent = {128, 128, 128}, .classes = 3});
    const NetworkPlan small = with_overrides(hippocampus, {1, 1, 1}, {Extent{8, 8, 8}, {8, 8}});
    full_size(spec_of(request_.small ? small : large, 2, sgd));
    if (request_.small) {
      time("small", spec_of(small, 2, muon), 1);
      return report_.finish();
    }
    time("Hippocampus, batch 2", spec_of(hippocampus, 2, sgd), gpu_ ? 50 : 3);
    if (gpu_) {
      time("Hippocampus, batch 9", spec_of(hippocampus, 9, sgd), 50);
      time("128x128x128, batch 2", spec_of(large, 2, sgd), 20);
      time("128x128x128, batch 2, Muon", spec_of(large, 2, muon), 20);
    }
    return report_.finish();
  }

 private:
  std::unique_ptr<Device> make_device(CudaOptions options) {
    if (gpu_) {
      options.ordinal = gpu_->ordinal;
      options.deadline_seconds = 60;
      options.engine_cache = request_.engine_cache;
      return make_cuda_device(options, alone_);
    }
#ifdef VOXTRAIN_HAS_CPU_DEVICE
    return make_cpu_device({request_.cpu_threads}, alone_);
#else
    fail("this gpu_check was built without the CPU device");
#endif
  }

  [[nodiscard]] StepSpec spec_of(const NetworkPlan& network, int batch,
                                 const Optimiser& optimiser) const {
    const DeviceTraits traits = device_->traits();
    return {.network = network,
            .optimiser = optimiser,
            .precision = traits.fast_bf16 ? DType::bf16 : DType::f32,
            .global_batch = batch,
            .micro_batch = std::min(batch, traits.largest_micro_batch)};
  }

  void operators(DType type) {
    for (const OperatorCase& entry : operator_table()) {
      report_.attempt(concat(entry.name, ' ', name_of(type)), [&] {
        Trial trial({type, device_->traits().channel_multiple});
        entry.build(trial);
        check_on_device(trial, *device_);
      });
    }
  }

  void whole_steps(DType type, Optimiser::Kind kind) {
    const std::string with =
        concat(name_of(type), kind == Optimiser::Kind::muon ? " with Muon" : "");
    report_.attempt("whole steps against the reference " + with, [&] {
      check_close(steps_on_device(*device_, type, kind),
                  steps_in_reference(device_->traits(), type, kind), tolerance_in(type));
    });
    if (!gpu_) return;
    report_.attempt("captured steps equal uncaptured ones " + with, [&] {
      check_close(
          steps_on_device(*make_device({.deterministic = true}), type, kind),
          steps_on_device(*make_device({.deterministic = true, .capture = false}), type, kind), 0);
    });
  }

  void full_size(const StepSpec& spec) {
    for (const auto& entry : convolutions_of(spec, device_->traits()))
      report_.attempt(entry.first, [&] { check_at_spots(*device_, entry.second); });
  }

  void time(const std::string& name, const StepSpec& spec, int steps) {
    report_.attempt("timing " + name, [&] {
      report_.add_timing(name, spec, time_step(*device_, spec, spec.global_batch, steps));
    });
  }

  Request request_;
  std::optional<Gpu> gpu_;
  Alone alone_;
  std::unique_ptr<Device> device_;
  Report report_;
};

bool run(const Request& request) {
  if (request.cpu_threads > 0) return Check(request, std::nullopt).run();
  const GpuSearch search = find_gpu(0, true);
  require(search.gpu.has_value(), search.why_not);
  return Check(request, search.gpu).run();
}

}  // namespace
}  // namespace voxtrain::testing

int main(int count, char** words) try {
  using namespace voxtrain::testing;
  return run(request_from({words + 1, words + count})) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "gpu_check: " << error.what() << '\n';
  return 1;
}
