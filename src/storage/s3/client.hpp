// The AWS SDK's S3 client, with our rules for trying again.
#pragma once

#include <aws/s3/S3Client.h>

#include <atomic>
#include <functional>
#include <mutex>

#include "../bucket.hpp"
#include "voxtrain/base/stopwatch.hpp"

namespace voxtrain {

/// Why a request failed. It holds nothing that the server wrote but the error's name, since some
/// servers repeat the request's credentials.
struct Refusal {
  static Refusal of(const Aws::S3::S3Error& error);

  int status = 0;  ///< HTTP's; not positive if there was no whole answer
  std::string name;
  bool may_pass = false;
  std::string region;  ///< the bucket's, if the server said
};

class S3Connection {
 public:
  S3Connection(const BucketAddress& address, double patience_seconds);

  using Attempt = std::function<std::optional<Refusal>(const Aws::S3::S3Client&)>;

  /// Repeats `attempt`, with back-off, while its refusal is one that may pass. Returns false if
  /// the file is not there, and throws on any other refusal.
  bool request(const std::string& file, const Attempt& attempt);

 private:
  [[nodiscard]] std::shared_ptr<const Aws::S3::S3Client> client(const std::string& region = "");
  [[nodiscard]] bool should_try_again(int attempts, double seconds);
  [[noreturn]] void give_up(const std::string& file, const Refusal& refusal, double seconds) const;

  std::shared_ptr<void> sdk_;
  BucketAddress address_;
  double patience_seconds_;
  std::string region_;  ///< empty for the configured one
  std::shared_ptr<const Aws::S3::S3Client> client_;
  std::atomic<bool> has_answered_{false};
  std::mutex mutex_;
  std::optional<Stopwatch> since_giving_up_;
};

}  // namespace voxtrain
