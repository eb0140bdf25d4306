#include <aws/core/utils/HashingUtils.h>
#include <aws/core/utils/stream/PreallocatedStreamBuf.h>
#include <aws/core/utils/threading/Executor.h>
#include <aws/s3/model/DeleteObjectRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>

#include <cstdlib>
#include <fstream>
#include <future>

#include "client.hpp"

namespace voxtrain {
namespace {

namespace s3 = Aws::S3::Model;
using Client = Aws::S3::S3Client;

template <class Outcome>
std::optional<Refusal> refusal_in(const Outcome& outcome) {
  return outcome.IsSuccess() ? std::nullopt : std::optional(Refusal::of(outcome.GetError()));
}

std::optional<Refusal> take_body(s3::GetObjectResult& result, std::span<std::byte> into) {
  auto& body = result.GetBody();
  body.read(reinterpret_cast<char*>(into.data()), std::ssize(into));
  if (body.gcount() == std::ssize(into) && body.peek() == std::char_traits<char>::eof())
    return std::nullopt;
  return Refusal{0, "its answers have the wrong length", true};
}

/// The ETag that an object must have to be written over; empty if there must be none.
using Condition = std::optional<std::string>;

class Bucket final : public Storage {
 public:
  Bucket(const BucketAddress& address, double patience_seconds)
      : address_(address), connection_(address, patience_seconds) {}

  ~Bucket() override {
    if (!scratch_.empty()) remove_quietly(scratch_);
  }

  void read(const std::string& name, std::span<const ByteRange> ranges) override {
    if (ranges.size() == 1) return read_range(name, ranges.front());
    std::vector<std::future<void>> reads;
    for (const ByteRange& range : ranges) {
      const auto task =
          std::make_shared<std::packaged_task<void()>>([&, range] { read_range(name, range); });
      reads.push_back(task->get_future());
      if (!pool_.Submit([task] { (*task)(); })) (*task)();
    }
    // None may outlive the caller's memory, so all end before any throws.
    for (const auto& pending : reads) pending.wait();
    for (auto& done : reads) done.get();
  }

  [[nodiscard]] std::size_t cheap_gap() const override { return 65536; }
  [[nodiscard]] bool limits_requests() const override { return true; }

  std::optional<Bytes> fetch(const std::string& name) override {
    std::string tag;
    return fetch(name, tag);
  }

  std::map<std::string, std::uint64_t> list() override {
    std::map<std::string, std::uint64_t> sizes;
    const auto add = [&](const std::string& key, std::uint64_t bytes) {
      const std::string name = key.substr(address_.prefix.size());
      if (!name.empty() && !name.starts_with('.')) sizes[name] = bytes;
    };
    s3::ListObjectsV2Request request;
    request.WithBucket(address_.bucket).WithPrefix(address_.prefix).WithDelimiter("/");
    for (bool has_more = true; std::exchange(has_more, false);) {
      connection_.request("", [&](const Client& client) {
        const auto outcome = client.ListObjectsV2(request);
        if (!outcome.IsSuccess()) return refusal_in(outcome);
        const auto& page = outcome.GetResult();
        for (const auto& object : page.GetContents()) add(object.GetKey(), object.GetSize());
        for (const auto& folder : page.GetCommonPrefixes()) add(folder.GetPrefix(), 0);
        request.SetContinuationToken(page.GetNextContinuationToken());
        has_more = page.GetIsTruncated();
        return refusal_in(outcome);
      });
    }
    return sizes;
  }

  void put(const std::string& name, std::span<const std::byte> content) override {
    upload(name, content, std::nullopt);
  }

  bool replace(const std::string& name, std::span<const std::byte> content,
               const std::optional<Bytes>& before) override {
    std::string tag;
    return fetch(name, tag) == before && upload(name, content, tag);
  }

  Path draft(const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    if (scratch_.empty()) {
      std::string folder = std::filesystem::temp_directory_path() / "voxtrain-XXXXXX";
      if (::mkdtemp(folder.data()) == nullptr)
        fail<WriteError>(folder, ": cannot be made (", system_error_text(),
                         "); set TMPDIR to a folder with room for a shard");
      scratch_ = folder;
    }
    return scratch_ / name;
  }

  void publish(const std::string& name) override { publish(name, std::nullopt); }
  bool publish_new(const std::string& name) override { return publish(name, ""); }

  void remove(const std::string& name) override {
    connection_.request(name, [&](const Client& client) {
      return refusal_in(client.DeleteObject(request_for<s3::DeleteObjectRequest>(name)));
    });
  }

 private:
  static constexpr std::size_t requests_in_flight = 48;

  template <class Request>
  [[nodiscard]] Request request_for(const std::string& name) const {
    Request request;
    request.WithBucket(address_.bucket).WithKey(address_.prefix + name);
    return request;
  }

  std::optional<Bytes> fetch(const std::string& name, std::string& tag) {
    Bytes bytes;
    const bool found = connection_.request(name, [&](const Client& client) {
      auto outcome = client.GetObject(request_for<s3::GetObjectRequest>(name));
      if (!outcome.IsSuccess()) return refusal_in(outcome);
      tag = outcome.GetResult().GetETag();
      bytes.resize(outcome.GetResult().GetContentLength());
      return take_body(outcome.GetResult(), bytes);
    });
    return found ? std::optional(std::move(bytes)) : std::nullopt;
  }

  bool publish(const std::string& name, const Condition& condition) {
    const Path file = draft(name);
    constexpr std::uintmax_t largest_upload = std::uintmax_t{5} << 30U;
    require(std::filesystem::file_size(file) <= largest_upload, address_.url, ": ", name,
            " is over the 5 GiB that a bucket takes at once; give a smaller --shard-size");
    const bool is_there = upload(
        name, std::make_shared<std::fstream>(file, std::ios::in | std::ios::binary), condition);
    remove_quietly(file);
    return is_there;
  }

  void read_range(const std::string& name, const ByteRange& range) {
    const std::uint64_t end = range.offset + range.into.size();
    auto request = request_for<s3::GetObjectRequest>(name);
    request.SetRange(concat("bytes=", range.offset, '-', end - 1));
    const bool found =
        connection_.request(name, [&](const Client& client) -> std::optional<Refusal> {
          auto outcome = client.GetObject(request);
          if (!outcome.IsSuccess()) return refusal_in(outcome);
          s3::GetObjectResult& result = outcome.GetResult();
          if (!is_first_version(name, result.GetETag())) return Refusal{.status = 412};
          const std::string& given = result.GetContentRange();  // "bytes 0-99/1000"
          const auto size = parse_integer(given.substr(given.find('/') + 1));
          if (size && static_cast<std::uint64_t>(*size) < end) return Refusal{.status = 416};
          return take_body(result, range.into);
        });
    require(found, (Path(address_.url) / name).string(), ": is missing; copy the store again");
  }

  bool is_first_version(const std::string& name, const std::string& tag) {
    const std::scoped_lock lock(mutex_);
    return tag.empty() || first_tags_.try_emplace(name, tag).first->second == tag;
  }

  bool upload(const std::string& name, std::span<const std::byte> content,
              const Condition& condition) {
    // The SDK only reads from it.
    Aws::Utils::Stream::PreallocatedStreamBuf buffer(
        reinterpret_cast<unsigned char*>(const_cast<std::byte*>(content.data())), content.size());
    return upload(name, std::make_shared<Aws::IOStream>(&buffer), condition);
  }

  bool upload(const std::string& name, const std::shared_ptr<Aws::IOStream>& body,
              const Condition& condition) {
    using Aws::Utils::HashingUtils;
    const auto digest = HashingUtils::CalculateMD5(*body);
    auto plain = request_for<s3::PutObjectRequest>(name);
    plain.SetContentMD5(HashingUtils::Base64Encode(digest));
    plain.SetContentType("application/octet-stream");
    plain.SetBody(body);
    auto request = plain;
    // Google's server takes conditions only in headers that cannot go with an S3 signature.
    if (condition && !address_.is_google)
      request.SetAdditionalCustomHeaderValue(condition->empty() ? "if-none-match" : "if-match",
                                             condition->empty() ? "*" : *condition);
    bool is_refused = false;
    const bool found = connection_.request(name, [&](const Client& client) {
      body->clear();
      body->seekg(0);
      std::optional<Refusal> refusal = refusal_in(client.PutObject(request));
      if (!refusal) return refusal;
      if (refusal->status == 501) request = plain;  // a server that knows no conditions
      refusal->may_pass = refusal->may_pass || refusal->status == 409;  // two writes at once
      is_refused = condition && refusal->status == 412;
      return is_refused ? std::nullopt : refusal;
    });
    require(found, address_.url, ": there is no such bucket; check its name, or create it");
    if (!is_refused) return true;
    // It may be our own upload, whose answer was lost.
    const Bytes there = fetch(name).value_or(Bytes());
    return digest == HashingUtils::CalculateMD5(
                         Aws::String(reinterpret_cast<const char*>(there.data()), there.size()));
  }

  BucketAddress address_;
  S3Connection connection_;
  std::mutex mutex_;
  std::map<std::string, std::string> first_tags_;
  Path scratch_;
  Aws::Utils::Threading::PooledThreadExecutor pool_{requests_in_flight};
};

}  // namespace

std::shared_ptr<Storage> open_bucket(const BucketAddress& address, double patience_seconds) {
  return std::make_shared<Bucket>(address, patience_seconds);
}

}  // namespace voxtrain
