// The program as users run it: a child process, alone or under mpirun.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "support.hpp"
#include "voxtrain/run/run_files.hpp"

namespace voxtrain::testing {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

/// The command that runs `program` on `ranks` ranks; 0 means with no launcher.
Words launched(int ranks, const Words& arguments, const std::string& program = VOXTRAIN_PROGRAM);

struct Ended {
  int status = 0;  ///< 128 + the signal, if one ended it
  std::string output;
  std::string errors;
};

class Process {
 public:
  explicit Process(const Words& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  /// Kills it and its children, if they still run.
  ~Process();

  /// A process that has not ended after two minutes counts as hung, and fails the test.
  Ended wait();
  /// Polls until `condition` holds; false if the process ends first.
  bool runs_until(const std::function<bool()>& condition);
  void signal(int number) const;
  /// Signals one of the ranks that mpirun started.
  void signal_rank(int rank, int number) const;
  void kill_all() const;

 private:
  [[nodiscard]] std::vector<pid_t> children() const;
  bool has_ended();

  Scratch scratch_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

inline Ended run(const Words& command) { return Process(command).wait(); }

/// Whether it ended with `status`, having said every one of `parts`.
::testing::AssertionResult ends(const Ended& ended, int status, const Words& parts = {});

/// A store of tiny phantoms, and the options that train a tiny network on it.
class Job : public ::testing::Test {
 protected:
  Job();

  [[nodiscard]] Words train(int ranks, const std::string& run_name, const Words& options = {},
                            const std::string& program = VOXTRAIN_PROGRAM) const;
  [[nodiscard]] RunFolder folder(const std::string& run_name) const { return {scratch / run_name}; }
  [[nodiscard]] std::vector<double> losses(const std::string& run_name) const;
  /// Whether the runs have the same history, weights and scores, bit for bit.
  [[nodiscard]] ::testing::AssertionResult are_identical(const std::string& one,
                                                         const std::string& other) const;
  [[nodiscard]] ::testing::AssertionResult have_close_losses(const std::string& one,
                                                             const std::string& other,
                                                             double tolerance) const;

  Scratch scratch;
  std::string scans = scratch / "scans";
  std::string store = scratch / "store";
};

}  // namespace voxtrain::testing
