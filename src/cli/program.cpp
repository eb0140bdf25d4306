#include "program.hpp"

#include <algorithm>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <utility>

#include "command.hpp"
#include "voxtrain/api/compute.hpp"
#include "voxtrain/base/log.hpp"
#include "voxtrain/cluster/launcher.hpp"

namespace voxtrain {
namespace {

using Words = std::vector<std::string>;

bool bar_is_showing = false;

std::string erased_bar() { return std::exchange(bar_is_showing, false) ? "\r\033[K" : ""; }

void draw_bar(const std::optional<ProgressReport>& report) {
  bar_is_showing = bar_is_showing || report;  // so that it starts on a clean line
  std::string text = erased_bar();
  if (report) {
    constexpr std::size_t width = 10;
    std::string cells(static_cast<std::size_t>(report->fraction * width), '#');
    cells.resize(width, '.');
    text += concat(report->task, " [", cells, "] ", report->status);
    bar_is_showing = true;
  }
  std::cerr << text;
}

LogSink terminal(ProgressStyle style) {
  return {[](const std::string& line) { std::cerr << erased_bar() + line + '\n'; }, style,
          draw_bar};
}

std::vector<Command> all_commands() {
  const Options common{
      {"config", "FILE", "read more options from lines of `name = value`"},
      {"progress", "HOW", "auto, bar, lines or none"},
      {"deadline", "TIME", "end the job if a rank gives no sign of life for this long (10m)"},
      {"help", "", "print this"}};
  std::vector commands{
      pack_command(),       train_command(),       predict_command(),    serve_command(),
      evaluate_command(),   summary_command(),     compare_command(),    report_command(),
      export_command(),     inspect_command(),     convert_command(),    synth_command(),
      bench_step_command(), bench_floor_command(), bench_feed_command(), bench_allreduce_command(),
      doctor_command()};
  for (Command& command : commands) command.options = command.options + common;
  return commands;
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "voxtrain trains networks on medical images. Run it alone, or under mpirun or srun.\n\n";
  for (const Command& command : commands)
    text += concat("  ", std::left, std::setw(17), command.name, command.summary, '\n');
  return text +
         "\n`voxtrain COMMAND --help` gives a command's options, and `voxtrain --version` the "
         "libraries.\n";
}

std::string usage_of(const Command& command) {
  return concat("voxtrain ", command.name, *command.operands != '\0' ? " " : "", command.operands,
                " [OPTIONS]");
}

std::string help_for(const Command& command) {
  return concat("Usage: ", usage_of(command), "\n\n", command.summary, ".\n\n",
                describe(command.options), "\nExample:\n  ", command.example, '\n');
}

std::string version_text() {
  std::map<std::string, std::string> known = api::versions();
  std::string text = "voxtrain " + known.extract("voxtrain").mapped() + '\n';
  for (const auto& [name, version] : known) text += concat(name, ' ', version, '\n');
  return text;
}

/// Takes the command's name off `words`.
const Command& take_command(const std::vector<Command>& commands, Words& words) {
  Words names;
  for (const Command& command : commands) {
    const Words name = split(command.name, ' ');
    if (words.size() >= name.size() && std::equal(name.begin(), name.end(), words.begin())) {
      words.erase(words.begin(), words.begin() + std::ssize(name));
      return command;
    }
    names.emplace_back(command.name);
  }
  const std::string given =
      words.front() == "bench" && words.size() > 1 ? "bench " + words[1] : words.front();
  const auto nearest = nearest_word(given, names);
  fail<UsageError>(
      "unknown command '", given, "'; ",
      nearest ? concat("did you mean '", *nearest, "'?") : "`voxtrain --help` lists the commands");
}

void read_option_file(Arguments& arguments, Cluster& cluster) {
  if (const auto file = arguments.text("config")) {
    constexpr std::size_t most_bytes = std::size_t{1} << 20U;
    arguments.add_file(cluster.from_root([&] { return read_text(*file, most_bytes); }), *file);
  }
}

ProgressStyle progress_from(const Arguments& arguments) {
  const std::string how =
      arguments.choice("progress", {"auto", "bar", "lines", "none"}).value_or("auto");
  if (how == "none") return ProgressStyle::none;
  return how == "bar" || (how == "auto" && is_watched()) ? ProgressStyle::bar
                                                         : ProgressStyle::lines;
}

Outcome dispatch(Words words, api::Session& session) {
  const std::vector<Command> commands = all_commands();
  require<UsageError>(!words.empty(), "no command was given.\n\n", overview(commands));
  std::ranges::replace(words, std::string("-h"), std::string("--help"));
  if (words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words.front() == "--help" || words == Words{"bench", "--help"}) return {overview(commands)};
  if (words.front() == "--version") return {version_text()};

  const Command& command = take_command(commands, words);
  Arguments arguments(words, command.options);
  if (arguments.flag("help")) return {help_for(command)};
  const std::size_t operands = *command.operands == '\0' ? 0 : split(command.operands, ' ').size();
  const bool takes_more = std::string_view(command.operands).find("...") != std::string_view::npos;
  require<UsageError>((takes_more || arguments.operands().size() <= operands) &&
                          arguments.operands().size() + command.optional_operands >= operands &&
                          std::ranges::count(arguments.operands(), "") == 0,
                      "usage: ", usage_of(command));
  Cluster& cluster = session.cluster;
  read_option_file(arguments, cluster);
  const LogScope log(terminal(progress_from(arguments)), cluster.is_root());
  cluster.enforce_deadline(arguments.seconds("deadline").value_or(cluster.deadline()));
  check_launch(cluster);
  return command.run(arguments, session);
}

ExitStatus run_command(const Words& words, api::Session& session) {
  try {
    const Outcome outcome = dispatch(words, session);
    session.cluster.on_root([&] {
      require((std::cout << outcome.output << std::flush).good(),
              "standard output cannot be written");
    });
    return outcome.status;
  } catch (const SharedError& error) {
    note("voxtrain: ", error.what());
    return error.status;
  } catch (const UsageError& error) {
    note("voxtrain: ", error.what());
    return ExitStatus::usage;
  }
}

}  // namespace

int run_program(const Words& words) try {
  // A file-size limit is then an error like a full disk.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const MpiSession mpi;
  api::Session session(terminal(ProgressStyle::lines), signal_token());
  try {
    const ExitStatus status = run_command(words, session);
    session.cluster.barrier();  // mpirun kills the others as soon as one rank exits with a failure
    return static_cast<int>(status);
  } catch (const std::exception& error) {
    session.cluster.abort(error.what());
  }
} catch (const std::exception& error) {
  std::cerr << "voxtrain: " << error.what() << '\n';
  return static_cast<int>(ExitStatus::failed);
}

}  // namespace voxtrain
