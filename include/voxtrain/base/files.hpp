// Whole-file reads and writes. A reader or a kill never meets half a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace voxtrain {

using Path = std::filesystem::path;
using Bytes = std::vector<std::byte>;

/// What the last failed system call said.
std::string system_error_text();

/// Refuses a pipe or a device, on which a reader could wait for ever.
void check_not_special(const Path& path);

/// Refuses a file of more than `most_bytes`.
std::string read_text(const Path& file, std::size_t most_bytes = SIZE_MAX);

inline Bytes bytes_of(const std::string& text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

/// Refuses a file that exists, unless the user gave --overwrite.
void check_replaceable(const Path& file, bool overwrite);

/// Removes a file or an empty folder, if it can.
void remove_quietly(const Path& path);

/// Creates `folder` and its parents.
void make_folder(const Path& folder);

/// The entries of `folder`, sorted, without hidden ones such as `._x` and `.DS_Store`.
std::vector<Path> list_folder(const Path& folder);

/// The hidden name under which `file` is written before it takes its place.
Path draft_of(const Path& file);

/// Syncs the finished draft of `file` and renames it. What `file` held is kept as `previous`,
/// if that is given.
void publish_draft(const Path& file, const Path& previous = {});

void write_atomically(const Path& file, std::span<const std::byte> content,
                      const Path& previous = {});

inline void write_atomically(const Path& file, const std::string& text) {
  write_atomically(file, std::as_bytes(std::span(text)));
}

}  // namespace voxtrain
