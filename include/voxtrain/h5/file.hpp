// A small layer over HDF5, for the main thread only. Any failure is an Error that names the file.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "voxtrain/base/error.hpp"
#include "voxtrain/base/files.hpp"
#include "voxtrain/base/floats.hpp"
#include "voxtrain/base/handle.hpp"

namespace voxtrain::h5 {

int release_id(std::int64_t id);
using Id = Handle<std::int64_t, release_id>;
using Dims = std::vector<std::uint64_t>;

/// The HDF5 type of a number; specialise it with `compound` for a struct.
template <class Value>
Id type_of();

template <>
Id type_of<Half>();

struct Field {
  const char* name;
  std::size_t offset;
  Id (*type)();
  std::uint64_t count = 1;
};

Id compound(std::size_t bytes, std::initializer_list<Field> fields);

std::string library_version();

/// Which of our files this is. A reader takes every version up to its own.
struct Format {
  const char* name;
  std::int64_t version;
};

/// The file is sound, but from a later release.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

struct DatasetOptions {
  Dims dims;  ///< flat if empty
  std::string description;
  std::string units;
  /// One run of bytes that can be fetched without HDF5. Otherwise HDF5 keeps a checksum.
  bool contiguous = false;
};

struct ChunkPlace {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

/// A dataset whose chunks are shuffled and deflated by the caller, on any thread.
class RawChunks {
 public:
  RawChunks(Id dataset, std::string context)
      : dataset_(std::move(dataset)), context_(std::move(context)) {}

  void write(const Dims& start, std::span<const std::byte> encoded);
  /// `bytes` is the size that the chunk must have.
  [[nodiscard]] Bytes read(const Dims& start, std::size_t bytes) const;
  /// In memory order.
  [[nodiscard]] std::vector<ChunkPlace> places() const;

 private:
  Id dataset_;
  std::string context_;
};

class File {
 public:
  enum class Access : std::uint8_t {
    serial,
    parallel,    ///< MPI-IO, by this rank alone
    collective,  ///< MPI-IO, by all ranks; one reads the metadata for all
  };

  /// `remedy` ends the message if the file turns out to be damaged.
  static File open(const Path& path, const Format& format, const std::string& remedy,
                   Access access = Access::serial);
  /// Opens the bytes of a file that messages call `path`.
  static File from_bytes(std::span<const std::byte> image, const Path& path, const Format& format,
                         const std::string& remedy);
  static File create(const Path& path, const Format& format);
  /// A file that is built in memory and taken out with `take_bytes`.
  static File in_memory(const Format& format);

  /// Closes the file.
  [[nodiscard]] Bytes take_bytes();
  /// Reports what could not be written, which the destructor cannot.
  void close();

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> members(const std::string& group) const;
  [[nodiscard]] Dims dims(const std::string& name) const;
  /// Where a contiguous dataset starts in the file.
  [[nodiscard]] std::uint64_t offset(const std::string& name) const;

  /// Groups on the way to `name` are made as needed.
  template <class Value>
  void write(const std::string& name, const std::vector<Value>& values,
             const DatasetOptions& options = {}) {
    write_values(name, type_of<Value>(), values.data(), values.size(), options);
  }
  void write(const std::string& name, const std::vector<std::string>& texts,
             const DatasetOptions& options = {});

  template <class Value>
  [[nodiscard]] std::vector<Value> read(const std::string& name) const {
    std::vector<Value> values(count(name));
    read_values(name, type_of<Value>(), values.data());
    return values;
  }
  [[nodiscard]] std::vector<std::string> read_texts(const std::string& name) const;

  RawChunks create_chunked(const std::string& name, const Id& type, const Dims& chunk,
                           const DatasetOptions& options);
  [[nodiscard]] RawChunks open_chunked(const std::string& name) const;

  // Attributes of the root group.
  void set_text(const std::string& name, const std::string& text);
  void set_integer(const std::string& name, std::int64_t value);
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::int64_t integer(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> attributes() const;

  /// For a reader that finds the contents wrong.
  [[noreturn]] void fail_as_damaged(const std::string& cause) const;

 private:
  explicit File(std::string context) : context_(std::move(context)) {}

  void start(const Path& path, const Id& access, const Format& format);
  [[nodiscard]] Id open_dataset(const std::string& name) const;
  [[nodiscard]] Id create_dataset(const std::string& name, const Id& type, const Id& layout,
                                  const DatasetOptions& options);
  [[nodiscard]] std::size_t count(const std::string& name) const;
  void write_values(const std::string& name, const Id& type, const void* values, std::size_t count,
                    DatasetOptions options);
  void read_values(const std::string& name, const Id& type, void* values) const;
  void check_format(const Path& path, const Format& format) const;

  /// The message for a failure, with "{}" where its cause goes.
  std::string context_;
  std::unique_ptr<Bytes> image_;
  Id file_;
};

}  // namespace voxtrain::h5
