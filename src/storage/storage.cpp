#include "voxtrain/storage/storage.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "bucket.hpp"
#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/lru_cache.hpp"

namespace voxtrain {
namespace {

class Folder final : public Storage {
 public:
  explicit Folder(Path folder) : folder_(std::move(folder)) {}

  void read(const std::string& name, std::span<const ByteRange> ranges) override {
    const auto file = open(name);
    for (auto [offset, into] : ranges) {
      while (!into.empty()) {
        const ssize_t count =
            ::pread(file->get(), into.data(), into.size(), static_cast<off_t>(offset));
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) fail_to_read(name);
        if (count == 0) fail((folder_ / name).string(), ": is truncated; copy the store again");
        offset += count;
        into = into.subspan(count);
      }
    }
  }

  [[nodiscard]] std::size_t cheap_gap() const override { return 16384; }

  std::optional<Bytes> fetch(const std::string& name) override {
    if (!std::filesystem::exists(folder_ / name)) return std::nullopt;
    return bytes_of(read_text(folder_ / name));
  }

  std::map<std::string, std::uint64_t> list() override {
    std::map<std::string, std::uint64_t> sizes;
    if (!std::filesystem::exists(folder_)) return sizes;
    for (const Path& entry : list_folder(folder_))
      sizes[entry.filename()] =
          std::filesystem::is_regular_file(entry) ? std::filesystem::file_size(entry) : 0;
    return sizes;
  }

  void put(const std::string& name, std::span<const std::byte> content) override {
    make_folder(folder_);
    write_atomically(folder_ / name, content);
  }

  Path draft(const std::string& name) override { return draft_of(folder_ / name); }
  void publish(const std::string& name) override { publish_draft(folder_ / name); }
  void remove(const std::string& name) override { remove_quietly(folder_ / name); }

 private:
  using Descriptor = Handle<int, ::close>;
  static constexpr std::size_t most_open_files = 128;

  [[noreturn]] void fail_to_read(const std::string& name) const {
    fail((folder_ / name).string(), ": cannot be read (", system_error_text(),
         "); check the file system, or copy the store again");
  }

  std::shared_ptr<const Descriptor> open(const std::string& name) {
    if (auto known = files_.find(name)) return known;
    const int raw = ::open((folder_ / name).c_str(), O_RDONLY | O_CLOEXEC);
    if (raw < 0) fail_to_read(name);
    auto file = std::make_shared<const Descriptor>(raw);
    static_cast<void>(::posix_fadvise(raw, 0, 0, POSIX_FADV_RANDOM));  // only advice
    files_.insert(name, file, 1);
    return file;
  }

  Path folder_;
  LruCache<std::string, Descriptor> files_{most_open_files};
};

BucketAddress address_of(const std::string& url) {
  const std::size_t start = url.find("://") + 3;
  const std::string scheme = lower_case(url.substr(0, start));
  // The URL is not repeated here, since it may hold a secret.
  require(scheme == "s3://" || scheme == "gs://", "a URL that starts with ", scheme,
          " is not supported; give s3://, gs:// or a folder");
  const std::size_t slash = std::min(url.find('/', start), url.size());
  BucketAddress address{url, scheme == "gs://", url.substr(start, slash - start),
                        url.substr(std::min(slash + 1, url.size()))};
  require(!address.bucket.empty() && address.bucket.find_first_of(":@") == std::string::npos,
          "a bucket's URL must be ", scheme,
          "BUCKET/PREFIX; give the server in AWS_ENDPOINT_URL, and credentials in the environment");
  while (address.prefix.ends_with('/')) address.prefix.pop_back();
  if (!address.prefix.empty()) address.prefix += '/';
  return address;
}

}  // namespace

bool is_remote(const Path& place) {
  const std::size_t slash = place.native().find('/');
  return slash != std::string::npos && slash > 1 &&
         place.native().compare(slash - 1, 3, "://") == 0;
}

std::shared_ptr<Storage> open_storage(const Path& place, double deadline_seconds) {
  if (!is_remote(place)) return std::make_shared<Folder>(place);
  return open_bucket(address_of(place.string()), deadline_seconds / 4);
}

}  // namespace voxtrain
