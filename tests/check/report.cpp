#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>

#include "voxtrain/base/log.hpp"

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

}  // namespace

Report::Report(Path file, std::string device)
    : file_(std::move(file)), device_(std::move(device)) {}

void Report::attempt(const std::string& name, const std::function<void()>& work) {
  write(name);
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

void Report::add_timing(const std::string& name, const StepSpec& spec, const StepTiming& timing) {
  std::vector<std::string> operations;
  for (const OpCost& cost : timing.costs) {
    operations.push_back(
        json_object({{"name", json_string(cost.name)},
                     {"seconds", json_number(cost.seconds)},
                     {"share", json_number(cost.seconds / timing.profiled_seconds())},
                     {"bytes_per_second", json_number(cost.bytes / cost.seconds)},
                     {"flops_per_second", json_number(cost.flops / cost.seconds)}}));
  }
  const double rate = spec.global_batch / timing.seconds;
  timings_.push_back(json_object({{"name", json_string(name)},
                                  {"network", json_string(show(spec.network))},
                                  {"batch_size", concat(spec.global_batch)},
                                  {"samples_per_second", json_number(rate)},
                                  {"planned_bytes", concat(timing.planned_bytes)},
                                  {"operations", json_list(operations)}}));
  std::cout << profile_table(timing) << name << ": " << fixed(rate, 1) << " samples/s on the "
            << device_ << "\n\n"
            << std::flush;
}

void Report::add_trial(const TrialRecord& trial) {
  Fields seconds;
  for (const auto& [engine, time] : trial.seconds) seconds.emplace_back(engine, json_number(time));
  trials_.push_back(json_object({{"convolution", json_string(trial.convolution)},
                                 {"chosen", json_string(trial.chosen)},
                                 {"seconds", json_object(seconds)}}));
}

void Report::write(const std::string& running) const {
  Fields versions;
  for (const auto& [name, version] : cuda_versions())
    versions.emplace_back(name, json_string(version));
  write_atomically(file_,
                   json_object({{"gpu", json_string(device_)},
                                {"passed", failed_ == 0 && running.empty() ? "true" : "false"},
                                {"running", running.empty() ? "null" : json_string(running)},
                                {"versions", json_object(versions)},
                                {"cudnn_device_properties", cudnn_properties},
                                {"checks", json_list(checks_)},
                                {"timings", json_list(timings_)},
                                {"trials", json_list(trials_)}}) +
                       '\n');
}

bool Report::finish() {
  write("");
  std::cout << "wrote " << file_.string() << '\n'
            << std::ssize(checks_) - failed_ << " passed, " << failed_ << " failed\n";
  return failed_ == 0;
}

}  // namespace voxtrain::testing
