#include "process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <thread>

#include "voxtrain/base/stopwatch.hpp"
#include "voxtrain/model/model.hpp"

namespace voxtrain::testing {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words launched(int ranks, const Words& arguments, const std::string& program) {
  if (ranks == 0) return Words{program} + arguments;
  const Words sharing = mpi_version().starts_with("Open MPI")
                            ? Words{"--oversubscribe", "--bind-to", "none"}
                            : Words{};
  return Words{VOXTRAIN_MPIRUN, "-n", concat(ranks)} + sharing + Words{program} + arguments;
}

Process::Process(const Words& command) {
  std::vector<char*> words;
  Words copies = command;
  for (std::string& word : copies) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  require(posix_spawn_file_actions_init(&actions) == 0, "posix_spawn_file_actions_init failed");
  const Handle<posix_spawn_file_actions_t*, posix_spawn_file_actions_destroy> owner(&actions);
  const auto redirect = [&](int descriptor, const Path& file, int flags) {
    return posix_spawn_file_actions_addopen(&actions, descriptor, file.c_str(), flags, 0600) == 0;
  };
  require(redirect(0, "/dev/null", O_RDONLY) &&
              redirect(1, scratch_ / "output", O_WRONLY | O_CREAT) &&
              redirect(2, scratch_ / "errors", O_WRONLY | O_CREAT) &&
              posix_spawnp(&id_, words.front(), &actions, nullptr, words.data(), environ) == 0,
          "cannot start ", command.front());
}

Process::~Process() {
  if (has_ended()) return;
  kill_all();
  ::waitpid(id_, nullptr, 0);
}

bool Process::has_ended() {
  int status = 0;
  if (!status_ && ::waitpid(id_, &status, WNOHANG) == id_)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return status_.has_value();
}

bool Process::runs_until(const std::function<bool()>& condition) {
  for (const Stopwatch watch; !has_ended();
       std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    if (condition()) return true;
    require(watch.seconds() < 120, "the process hangs:\n", read_text(scratch_ / "errors"));
  }
  return false;
}

Ended Process::wait() {
  runs_until([] { return false; });
  return {status_.value_or(-1), read_text(scratch_ / "output"), read_text(scratch_ / "errors")};
}

void Process::signal(int number) const { ::kill(id_, number); }

std::vector<pid_t> Process::children() const {
  std::vector<pid_t> found;
  for (const Path& entry : list_folder("/proc")) {
    std::string status;
    std::getline(std::ifstream(entry / "stat"), status);
    const Words fields = split(status.substr(status.rfind(')') + 1), ' ');
    const auto id = parse_integer(entry.filename().string());
    if (id && fields.size() > 2 && fields[2] == concat(id_))
      found.push_back(static_cast<pid_t>(*id));
  }
  return found;
}

void Process::signal_rank(int rank, int number) const {
  for (const pid_t child : children()) {
    const Words variables = split(read_text(concat("/proc/", child, "/environ")), '\0');
    if (std::ranges::count(variables, concat("PMIX_RANK=", rank)) > 0) ::kill(child, number);
  }
}

void Process::kill_all() const {
  for (const pid_t child : children()) ::kill(child, SIGKILL);
  signal(SIGKILL);
}

::testing::AssertionResult ends(const Ended& ended, int status, const Words& parts) {
  if (ended.status != status)
    return ::testing::AssertionFailure() << "the status is " << ended.status << ":\n"
                                         << ended.output << ended.errors;
  return mentions(ended.output + ended.errors, parts);
}

Job::Job() {
  EXPECT_TRUE(ends(run(launched(0, {"synth", scans, "--cases", "15", "--size", "16"})), 0));
  EXPECT_TRUE(ends(run(launched(0, {"pack", scans, store, "--shard-size", "50k"})), 0));
}

Words Job::train(int ranks, const std::string& run_name, const Words& options,
                 const std::string& program) const {
  // Of two values for an option, the later wins. At the default rate, so small a network turns a
  // difference of rounding into one of 1e-3 within these steps.
  const Words tiny{"--channels",      "4,8",  "--steps",   "12", "--batch-size", "4",
                   "--precision",     "fp32", "--threads", "1",  "--device",     "cpu",
                   "--learning-rate", "0.003"};
  return launched(ranks, Words{"train", store, scratch / run_name} + tiny + options, program);
}

std::vector<double> Job::losses(const std::string& run_name) const {
  std::vector<double> values;
  for (const StepRecord& step : read_results(folder(run_name).results()).history)
    values.push_back(step.loss);
  return values;
}

::testing::AssertionResult Job::are_identical(const std::string& one,
                                              const std::string& other) const {
  const Results ours = read_results(folder(one).results());
  const Results theirs = read_results(folder(other).results());
  const auto computed = [](const StepRecord& step) {
    return std::tuple(step.loss, step.gradient_norm, step.learning_rate, step.samples);
  };
  if (!std::ranges::equal(ours.history, theirs.history, {}, computed, computed))
    return ::testing::AssertionFailure() << "the histories differ";
  if (read_model(scratch / one).checksum() != read_model(scratch / other).checksum())
    return ::testing::AssertionFailure() << "the weights differ";
  return ::testing::AssertionResult(ours.final_score() &&
                                    ours.final_score() == theirs.final_score())
         << "the scores differ";
}

::testing::AssertionResult Job::have_close_losses(const std::string& one, const std::string& other,
                                                  double tolerance) const {
  const bool close = std::ranges::equal(
      losses(one), losses(other), [&](double a, double b) { return std::abs(a - b) <= tolerance; });
  return ::testing::AssertionResult(close && !losses(one).empty()) << join(losses(one), " ") << "\n"
                                                                   << join(losses(other), " ");
}

}  // namespace voxtrain::testing
