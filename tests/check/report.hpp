#pragma once

#include <functional>

#include "voxtrain/base/files.hpp"
#include "voxtrain/benchmark/step.hpp"
#include "voxtrain/device/cuda/cuda_device.hpp"

namespace voxtrain::testing {

/// What gpu_check has found. Its file is rewritten as it goes, so a crash loses nothing before it.
class Report {
 public:
  Report(Path file, std::string device);

  /// Records whether `work` throws.
  void attempt(const std::string& name, const std::function<void()>& work);
  void add_timing(const std::string& name, const StepSpec& spec, const StepTiming& timing);
  void add_trial(const TrialRecord& trial);

  /// Only now can the file say that all passed, which is also what this returns.
  bool finish();

  std::string cudnn_properties = "null";  ///< JSON

 private:
  void write(const std::string& running) const;

  Path file_;
  std::string device_;
  int failed_ = 0;
  std::vector<std::string> checks_;
  std::vector<std::string> timings_;
  std::vector<std::string> trials_;
};

}  // namespace voxtrain::testing
