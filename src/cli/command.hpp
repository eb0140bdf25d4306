#pragma once

#include <map>
#include <string>

#include "voxtrain/cli/arguments.hpp"
#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

struct Outcome {
  std::string output;  ///< which rank 0 prints
  ExitStatus status = ExitStatus::done;
};

struct Command {
  const char* name;
  const char* operands;
  const char* summary;
  const char* example;
  Options options;
  /// Collective. Every rank has the same arguments, so all may throw a UsageError alike.
  Outcome (*run)(const Arguments&, Cluster&);
};

Command pack_command();
Command train_command();
Command predict_command();
Command evaluate_command();
Command inspect_command();
Command synth_command();
Command bench_step_command();
Command bench_allreduce_command();
Command doctor_command();

inline constexpr Option json_option{"json", "", "print JSON"};

/// Of the program and its libraries, by name.
std::map<std::string, std::string> versions();

}  // namespace voxtrain
