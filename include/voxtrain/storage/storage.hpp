// Where a store or a backup lies: a folder on disk, or a prefix in a bucket.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/files.hpp"

namespace voxtrain {

/// Bytes of a file, and where to put them.
struct ByteRange {
  std::uint64_t offset = 0;
  std::span<std::byte> into;
};

/// Files by name. Any number of threads may use one at once.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  /// Fills every range, or throws.
  virtual void read(const std::string& name, std::span<const ByteRange> ranges) = 0;
  /// Reading through a gap of this size is cheaper than asking twice.
  [[nodiscard]] virtual std::size_t cheap_gap() const = 0;
  /// Whether it serves only so many requests a second, however small they are.
  [[nodiscard]] virtual bool limits_requests() const { return false; }
  /// A whole file; nothing if it is not there.
  virtual std::optional<Bytes> fetch(const std::string& name) = 0;
  /// Sizes by name, without hidden files. Empty if the folder is not there.
  virtual std::map<std::string, std::uint64_t> list() = 0;

  /// A reader sees the old content or the new, never a part.
  virtual void put(const std::string& name, std::span<const std::byte> content) = 0;
  /// A local file to write, which `publish` then makes `name`.
  virtual Path draft(const std::string& name) = 0;
  virtual void publish(const std::string& name) = 0;
  // A bucket has no lock, so each of these is false, and writes nothing, if another job came first.
  virtual bool publish_new(const std::string& name) {
    publish(name);
    return true;
  }
  /// `before` is what the file must still hold, if it is to be there at all.
  virtual bool replace(const std::string& name, std::span<const std::byte> content,
                       const std::optional<Bytes>& before) {
    if (fetch(name) != before) return false;
    put(name, content);
    return true;
  }
  virtual void remove(const std::string& name) = 0;
};

/// Whether it is a URL, such as s3://bucket/prefix.
bool is_remote(const Path& place);

/// A bucket that stops answering is tried again for a quarter of `deadline_seconds`.
std::shared_ptr<Storage> open_storage(const Path& place, double deadline_seconds);

/// Empty in a build without it.
std::string aws_sdk_version();

}  // namespace voxtrain
