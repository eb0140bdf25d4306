#include "voxtrain/cluster/folder_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <mutex>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain {
namespace {

constexpr std::chrono::seconds heartbeat_interval{20};
constexpr std::chrono::seconds stale_after{300};
constexpr std::string_view claim_prefix = ".lock.";

constexpr std::array<std::pair<const char*, std::string LockHolder::*>, 7> holder_fields{
    {{"host", &LockHolder::host},
     {"machine", &LockHolder::machine},
     {"process", &LockHolder::process},
     {"process_start", &LockHolder::process_start},
     {"slurm_cluster", &LockHolder::slurm_cluster},
     {"slurm_job", &LockHolder::slurm_job},
     {"slurm_restarts", &LockHolder::slurm_restarts}}};

/// Empty if the file is gone.
std::string contents_of(const Path& file) {
  std::string text;
  std::ifstream stream(file);
  std::getline(stream, text, '\0');
  return text;
}

/// When the process started, which tells it from a later one with its number. Empty if it has
/// ended.
std::string start_of_process(const std::string& process) {
  const std::string status = contents_of("/proc/" + process + "/stat");
  const auto fields = split(status.substr(status.rfind(')') + 1), ' ');
  return fields.size() > 20 && fields[1] != "Z" ? fields[20] : "";
}

/// True only if Slurm answers, and says that the job is not running.
bool slurm_job_has_ended(std::int64_t job) {
  // NOLINTNEXTLINE(bugprone-command-processor): only a number goes into the command
  FILE* pipe = ::popen(
      concat("timeout 20 squeue --noheader --states=all --format=%A:%T --jobs=", job, " 2>&1")
          .c_str(),
      "re");
  if (pipe == nullptr) return false;
  const Handle<FILE*, ::pclose> command(pipe);
  std::array<char, 256> line{};
  while (std::fgets(line.data(), line.size(), pipe) != nullptr) {
    const std::string_view answer = line.data();
    if (answer.find("Invalid job id") != std::string_view::npos) return true;
    for (const char* state : {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
                              "NODE_FAIL", "OUT_OF_MEMORY", "PENDING", "PREEMPTED", "TIMEOUT"}) {
      if (answer.starts_with(concat(job, ':', state))) return true;
    }
  }
  return false;
}

bool is_provably_dead(const LockHolder& holder, const LockHolder& us) {
  if (!holder.machine.empty() && holder.machine == us.machine) {
    // /proc may hide other users' processes, but a signal still finds them.
    const auto process = static_cast<pid_t>(parse_integer(holder.process).value_or(0));
    return !(::kill(process, 0) != 0 && errno == EPERM) &&
           start_of_process(holder.process) != holder.process_start;
  }
  const auto job = parse_integer(holder.slurm_job);
  if (!job || holder.slurm_cluster != us.slurm_cluster) return false;
  if (holder.slurm_job != us.slurm_job) return slurm_job_has_ended(*job);
  return parse_integer(holder.slurm_restarts) < parse_integer(us.slurm_restarts);
}

std::vector<std::int64_t> claims_in(const Path& folder) {
  std::vector<std::int64_t> numbers;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    const auto number = name.starts_with(claim_prefix)
                            ? parse_integer(name.substr(claim_prefix.size()))
                            : std::nullopt;
    if (number) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

Path claim_path(const Path& folder, std::int64_t number) {
  return folder / concat(claim_prefix, number);
}

/// Refuses unless `claim` is abandoned. `now` is by the file server's clock, as the claim's time
/// is.
void check_abandoned(const Path& claim, const LockHolder& us, std::filesystem::file_time_type now) {
  const LockHolder holder = LockHolder::parse(contents_of(claim));
  std::error_code released;
  const auto touched = std::filesystem::last_write_time(claim, released);
  if (released || is_provably_dead(holder, us)) return;
  const std::string who =
      concat("process ", holder.process, " on ", holder.host,
             holder.slurm_job.empty() ? "" : " (Slurm job " + holder.slurm_job + ")");
  // A process that we can see is alive keeps its claim, even if it is stopped.
  require(holder.machine != us.machine && now - touched > stale_after, claim.parent_path().string(),
          ": is being written by ", who,
          "; wait for that job or choose another folder. If it is dead, try again in five minutes "
          "or remove ",
          claim.string());
  warn("taking over from ", who, ", which has been silent for ",
       show_seconds(std::chrono::duration<double>(now - touched).count()));
}

/// Gives `draft` the name `claim`, unless that is taken. A link is exclusive even on NFS, and the
/// claim appears with its contents.
bool take_name(const Path& draft, const Path& claim) {
  if (::link(draft.c_str(), claim.c_str()) == 0) return true;
  if (errno == EEXIST) return false;
  std::error_code error;  // a file system without links
  return std::filesystem::copy_file(draft, claim, error);
}

}  // namespace

LockHolder LockHolder::this_process() {
  std::error_code error;
  const std::string boot = split(contents_of("/proc/sys/kernel/random/boot_id"), '\n').front();
  const std::string process = concat(::getpid());
  return {.host = host_name(),
          .machine = concat(host_name(), ' ', boot, ' ',
                            std::filesystem::read_symlink("/proc/self/ns/pid", error).string()),
          .process = process,
          .process_start = start_of_process(process),
          .slurm_cluster = environment("SLURM_CLUSTER_NAME").value_or(""),
          .slurm_job = environment("SLURM_JOB_ID").value_or(""),
          .slurm_restarts = environment("SLURM_RESTART_COUNT").value_or("0")};
}

LockHolder LockHolder::parse(const std::string& text) {
  LockHolder holder;
  for (const std::string& line : split(text, '\n')) {
    for (const auto& [key, field] : holder_fields) {
      if (line.starts_with(concat(key, '='))) holder.*field = line.substr(line.find('=') + 1);
    }
  }
  return holder;
}

std::string LockHolder::text() const {
  std::string lines;
  for (const auto& [key, field] : holder_fields) lines += concat(key, '=', this->*field, '\n');
  return lines;
}

FolderLock::FolderLock(const Path& folder) : folder_(folder) {
  make_folder(folder);
  const LockHolder us = LockHolder::this_process();
  identity_ = us.text();
  {
    const Path draft = folder / concat(".lock-", us.host, '-', us.process);
    const Handle<Path, remove_quietly> remover(draft);
    write_atomically(draft, identity_);
    const std::vector<std::int64_t> claims = claims_in(folder);
    if (!claims.empty())
      check_abandoned(claim_path(folder, claims.back()), us,
                      std::filesystem::last_write_time(draft));
    claim_ = claim_path(folder, claims.empty() ? 1 : claims.back() + 1);
    require(
        take_name(draft, claim_), folder.string(),
        ": another job has just started writing it; wait for that job or choose another folder");
    for (const std::int64_t older : claims) remove_quietly(claim_path(folder, older));
  }

  heartbeat_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop, heartbeat_interval,
                                                   [&] { return stop.stop_requested(); })) {
      static_cast<void>(
          ::utimensat(AT_FDCWD, claim_.c_str(), nullptr, 0));  // check_held reports a lost claim
    }
  });
}

FolderLock::~FolderLock() {
  if (contents_of(claim_) == identity_) remove_quietly(claim_);
}

void FolderLock::check_held() const {
  const std::vector<std::int64_t> claims = claims_in(folder_);
  require(!claims.empty() && claim_path(folder_, claims.back()) == claim_ &&
              contents_of(claim_) == identity_,
          folder_.string(),
          ": another job has taken it over, so this one stops without writing; let that job finish "
          "the run");
}

}  // namespace voxtrain
