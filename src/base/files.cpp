#include "voxtrain/base/files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/handle.hpp"

namespace voxtrain {
namespace {

using Descriptor = Handle<int, ::close>;

[[noreturn]] void fail_to_write(const Path& file) {
  const bool full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
  const std::string cause = system_error_text();
  remove_quietly(draft_of(file));
  fail<WriteError>(
      file.string(), ": cannot be written (", cause, "); ",
      full ? "free some space or raise the quota" : "check the folder and its permissions");
}

/// False, with errno set, if the data may not have reached the disk.
bool sync(const Path& path) {
  const int raw = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (raw < 0) return false;
  const Descriptor file(raw);
  return ::fsync(raw) == 0 || errno == EINVAL;  // some file systems cannot sync a folder
}

}  // namespace

std::string system_error_text() { return std::generic_category().message(errno); }

void check_not_special(const Path& path) {
  std::error_code absent;
  require(!std::filesystem::is_other(path, absent), path.string(),
          ": is a pipe or a device, not a file; save what it gives to a file");
}

std::string read_text(const Path& file, std::size_t most_bytes) {
  const auto check = [&](bool succeeded) {
    if (!succeeded)
      fail(file.string(), ": cannot be read (", system_error_text(), "); check the path");
  };
  const int raw = ::open(file.c_str(), O_RDONLY | O_CLOEXEC);
  check(raw >= 0);
  const Descriptor source(raw);
  const auto check_size = [&](std::size_t size) {
    if (size > most_bytes)
      fail(file.string(), ": is over the limit of ", show_bytes(most_bytes),
           " for such a file; check the path, or split it");
  };
  std::string text;
  std::error_code not_regular;
  if (const std::uintmax_t size = std::filesystem::file_size(file, not_regular); !not_regular) {
    check_size(size);
    text.reserve(size);
  }
  std::array<char, 16384> block{};
  while (const ssize_t count = ::read(raw, block.data(), block.size())) {
    check(count > 0 || errno == EINTR);
    if (count > 0) text.append(block.data(), count);
    check_size(text.size());
  }
  return text;
}

void remove_quietly(const Path& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

void check_replaceable(const Path& file, bool overwrite) {
  require(overwrite || !std::filesystem::exists(file), file.string(),
          ": exists; choose another name, or give --overwrite");
}

void make_folder(const Path& folder) {
  require(folder.native().find("://") == std::string::npos,
          "only a store or --backup-to can be a URL; give a folder on disk");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  require(!error, folder.string(), ": cannot be made a folder (", error.message(),
          "); choose another place");
}

std::vector<Path> list_folder(const Path& folder) {
  std::error_code error;
  const std::filesystem::directory_iterator listing(folder, error);
  require(!error, folder.string(), ": cannot be listed (", error.message(), "); check the path");
  std::vector<Path> entries;
  for (const auto& entry : listing) {
    if (!entry.path().filename().string().starts_with('.')) entries.push_back(entry.path());
  }
  std::ranges::sort(entries);
  return entries;
}

Path draft_of(const Path& file) {
  return file.parent_path() / concat('.', file.filename().string(), ".part");
}

void publish_draft(const Path& file, const Path& previous) {
  const Path draft = draft_of(file);
  if (!sync(draft)) fail_to_write(file);
  if (!previous.empty() && ::rename(file.c_str(), previous.c_str()) != 0 && errno != ENOENT) {
    fail_to_write(file);
  }
  if (::rename(draft.c_str(), file.c_str()) != 0) fail_to_write(file);
  if (!sync(file.has_parent_path() ? file.parent_path() : ".")) fail_to_write(file);
}

void write_atomically(const Path& file, std::span<const std::byte> content, const Path& previous) {
  const int raw = ::open(draft_of(file).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (raw < 0) fail_to_write(file);
  Descriptor draft(raw);
  while (!content.empty()) {
    const ssize_t count = ::write(raw, content.data(), content.size());
    if (count < 0 && errno != EINTR) fail_to_write(file);
    if (count > 0) content = content.subspan(count);
  }
  if (::close(draft.disown()) != 0) fail_to_write(file);  // NFS reports a full disk only here
  publish_draft(file, previous);
}

}  // namespace voxtrain
