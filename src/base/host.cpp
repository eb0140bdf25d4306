#include "voxtrain/base/host.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <limits>
#include <vector>

#include "voxtrain/base/buffers.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/files.hpp"

namespace voxtrain {
namespace {

std::vector<std::string> words_in(const Path& file) {
  std::ifstream text(file);
  return {std::istream_iterator<std::string>(text), {}};
}

std::optional<std::int64_t> number_in(const Path& file, std::size_t position = 0) {
  const auto words = words_in(file);
  return position < words.size() ? parse_integer(words[position]) : std::nullopt;
}

std::optional<std::int64_t> number_after(const std::string& key, const Path& file) {
  const auto words = words_in(file);
  const auto found = std::ranges::find(words, key);
  return words.end() - found >= 2 ? parse_integer(found[1]) : std::nullopt;
}

/// This process's cgroups for `controller` and their ancestors, any of which may set a limit.
std::vector<Path> cgroup_folders(const std::string& controller) {
  std::vector<Path> folders;
  for (const std::string& line : words_in("/proc/self/cgroup")) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && std::ranges::count(split(fields[1], ','), controller) == 0) continue;
    folders.push_back(Path("/sys/fs/cgroup") / fields[1]);
    for (const Path& part : Path(fields[2]).relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unknown host";
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::optional<std::int64_t> environment_integer(const char* name) {
  return parse_integer(environment(name).value_or(""));
}

std::int64_t available_memory() {
  const auto free_kib = number_after("MemAvailable:", "/proc/meminfo");
  std::int64_t available = free_kib ? *free_kib * 1024 : std::numeric_limits<std::int64_t>::max();
  const auto limit_by = [&](const Path& limit_file, const char* anonymous, const char* shared) {
    const auto limit = number_in(limit_file);
    if (!limit) return;
    // The page cache counts against the limit too, but gives way.
    const Path usage = limit_file.parent_path() / "memory.stat";
    const auto held =
        number_after(anonymous, usage).value_or(0) + number_after(shared, usage).value_or(0);
    available = std::clamp<std::int64_t>(*limit - held, 0, available);
  };
  for (const Path& folder : cgroup_folders("memory")) {
    limit_by(folder / "memory.max", "anon", "shmem");
    limit_by(folder / "memory.limit_in_bytes", "total_rss", "total_shmem");
  }
  return available;
}

std::int64_t available_addresses() {
  rlimit limit{};
  require(::getrlimit(RLIMIT_AS, &limit) == 0, "getrlimit failed");
  if (limit.rlim_cur == RLIM_INFINITY) return std::numeric_limits<std::int64_t>::max();
  const std::int64_t used = 1024 * number_after("VmSize:", "/proc/self/status").value_or(0);
  return std::max<std::int64_t>(static_cast<std::int64_t>(limit.rlim_cur) - used, 0);
}

void check_memory(double bytes, const std::string& source, const std::string& work) {
  constexpr double worth_asking = 128 << 20;
  if (bytes < worth_asking) return;
  const auto free = [] {
    return static_cast<double>(std::min(available_memory(), available_addresses()));
  };
  if (2 * bytes <= free()) return;
  release_buffers();
  const double room = free();
  require(bytes <= room, source, ": ", work, " needs ", show_bytes(bytes), " of memory, and ",
          show_bytes(room), " is free; check its spacing, crop it, or give the job more memory");
}

std::int64_t peak_resident_memory() {
  rusage usage{};
  require(::getrusage(RUSAGE_SELF, &usage) == 0, "getrusage failed");
  return std::int64_t{usage.ru_maxrss} * 1024;
}

std::optional<double> cpu_quota() {
  std::optional<double> least;
  const auto limit_by = [&](std::optional<std::int64_t> time, std::optional<std::int64_t> period) {
    if (!time || !period || *time <= 0 || *period <= 0) return;
    const double cores = static_cast<double>(*time) / static_cast<double>(*period);
    least = std::min(least.value_or(cores), cores);
  };
  for (const Path& folder : cgroup_folders("cpu")) {
    limit_by(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    limit_by(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return least;
}

}  // namespace voxtrain
