#include "client.hpp"

#include <aws/core/Aws.h>
#include <aws/core/Version.h>
#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>

#include <random>
#include <thread>

#include "voxtrain/base/host.hpp"
#include "voxtrain/base/stopping.hpp"

namespace voxtrain {
namespace {

/// A server that has never answered is more likely misspelt than down.
constexpr double first_patience_seconds = 15;

struct Sdk {
  Sdk() {
    options.httpOptions.installSigPipeHandler = true;
    options.httpOptions.compliantRfc3986Encoding = true;  // for keys with '=' and the like
    Aws::InitAPI(options);
  }
  Sdk(const Sdk&) = delete;
  Sdk& operator=(const Sdk&) = delete;
  ~Sdk() { Aws::ShutdownAPI(options); }

  Aws::SDKOptions options;
};

std::shared_ptr<Sdk> shared_sdk() {
  static std::weak_ptr<Sdk> known;
  std::shared_ptr<Sdk> sdk = known.lock();
  if (!sdk) known = sdk = std::make_shared<Sdk>();
  return sdk;
}

std::string first_set(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (std::string value = environment(variable).value_or(""); !value.empty()) return value;
  }
  return {};
}

/// The site's certificates, rather than those of wherever libcurl was built.
std::string certificate_bundle() {
  std::string chosen = first_set({"AWS_CA_BUNDLE", "SSL_CERT_FILE"});
  for (const char* usual : {"/etc/ssl/certs/ca-certificates.crt",
                            "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (chosen.empty() && std::filesystem::exists(usual)) chosen = usual;
  }
  return chosen;
}

std::unique_ptr<Aws::S3::S3Client> make_client(bool is_google, const std::string& region,
                                               double patience_seconds) {
  // With keys of its own, Google's bucket is not on the server that the AWS variables name.
  const std::string google_key = is_google ? first_set({"GS_ACCESS_KEY_ID"}) : "";
  std::string endpoint =
      is_google ? first_set({"GS_ENDPOINT_URL"}) : first_set({"AWS_ENDPOINT_URL_S3"});
  if (endpoint.empty() && google_key.empty()) endpoint = first_set({"AWS_ENDPOINT_URL"});
  if (endpoint.empty() && is_google) endpoint = "https://storage.googleapis.com";
  // Only Amazon's own servers need the region that an instance's metadata would give.
  Aws::S3::S3ClientConfiguration config(
      Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = !endpoint.empty()});
  if (!endpoint.empty()) {
    config.endpointOverride = endpoint;
    config.useVirtualAddressing = false;
  }
  if (!region.empty()) config.region = region;
  config.caFile = certificate_bundle();
  config.allowSystemProxy = true;
  config.maxConnections = 64;
  config.connectTimeoutMs = config.requestTimeoutMs =
      std::lround(1000 * std::clamp(patience_seconds / 4, 1.0, 15.0));
  config.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  // Other makers' servers refuse the SDK's newer checksums, and a store has its own.
  config.checksumConfig.requestChecksumCalculation =
      Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  config.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  if (!google_key.empty()) {
    return std::make_unique<Aws::S3::S3Client>(
        Aws::Auth::AWSCredentials(google_key, first_set({"GS_SECRET_ACCESS_KEY"})), nullptr,
        config);
  }
  return std::make_unique<Aws::S3::S3Client>(config);
}

void back_off(int attempts) {
  thread_local std::minstd_rand jitter(std::random_device{}());
  const double longest = std::min(std::ldexp(0.02, std::min(attempts, 10)), 3.0);
  std::this_thread::sleep_for(
      std::chrono::duration<double>(std::uniform_real_distribution(longest / 4, longest)(jitter)));
}

}  // namespace

Refusal Refusal::of(const Aws::S3::S3Error& error) {
  const auto status = static_cast<int>(error.GetResponseCode());
  if (error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION) {
    const std::string& cause = error.GetMessage();  // libcurl's own words, then the details
    return {0, cause.substr(0, cause.find(';')), true};
  }
  const std::string& name = error.GetExceptionName();
  return {status,
          name.empty() ? concat("HTTP ", status) : concat("HTTP ", status, ' ', name.substr(0, 64)),
          (status > 0 && status < 300) || status >= 500 || status == 408 || status == 429 ||
              name == "RequestTimeout" || name == "BadDigest" || name == "IncompleteBody",
          error.ResponseHeaderExists("x-amz-bucket-region")
              ? error.GetResponseHeaders().at("x-amz-bucket-region")
              : ""};
}

S3Connection::S3Connection(const BucketAddress& address, double patience_seconds)
    : sdk_(shared_sdk()),
      address_(address),
      patience_seconds_(patience_seconds),
      client_(make_client(address.is_google, "", patience_seconds)) {}

std::shared_ptr<const Aws::S3::S3Client> S3Connection::client(const std::string& region) {
  const std::scoped_lock lock(mutex_);
  if (!region.empty() && region != region_)
    client_ = make_client(address_.is_google, region_ = region, patience_seconds_);
  return client_;
}

bool S3Connection::request(const std::string& file, const Attempt& attempt) {
  const Stopwatch trying;
  std::string region;
  for (int attempts = 1;; ++attempts) {
    const std::optional<Refusal> refusal = attempt(*client(region));
    if (!refusal || refusal->status > 0) has_answered_ = true;
    if (!refusal) return true;
    if (refusal->status == 404 && !refusal->name.ends_with("NoSuchBucket")) return false;
    // These are mended by the next request: the SDK has set its clock, or renews its token.
    const bool is_mended = refusal->name.ends_with("RequestTimeTooSkewed") ||
                           refusal->name.ends_with("ExpiredToken") ||
                           ((refusal->status == 301 || refusal->status == 400) &&
                            !refusal->region.empty() && refusal->region != region);
    if (is_mended && attempts < 4) {
      region = refusal->region;
      continue;
    }
    if (!refusal->may_pass || !should_try_again(attempts, trying.seconds()))
      give_up(file, *refusal, trying.seconds());
    back_off(attempts);
  }
}

bool S3Connection::should_try_again(int attempts, double seconds) {
  const std::scoped_lock lock(mutex_);
  // The requests that were queued behind one that gave up must not each wait as long again.
  if (since_giving_up_ && since_giving_up_->seconds() < patience_seconds_) return false;
  const double patience =
      has_answered_ ? patience_seconds_ : std::min(patience_seconds_, first_patience_seconds);
  if (seconds < patience && (!StopScope::is_requested() || attempts < 6)) return true;
  since_giving_up_.emplace();
  return false;
}

void S3Connection::give_up(const std::string& file, const Refusal& refusal, double seconds) const {
  const std::string where = (Path(address_.url) / file).string();
  const std::string& name = refusal.name;
  const char* scheme = address_.is_google ? "GS" : "AWS";
  require(refusal.status != 503 && refusal.status != 429, where,
          ": the server kept asking for fewer requests for ", show_seconds(seconds), " (", name,
          "); give `train` a --cache-dir on each node's own disk, or run fewer ranks");
  require(!refusal.may_pass, where, ": the server stayed unreachable for ", show_seconds(seconds),
          " (", name, "); check the network and ", scheme, "_ENDPOINT_URL");
  require(!name.ends_with("NoSuchBucket"), address_.url, ": there is no bucket ", address_.bucket,
          "; check its name, or create it");
  require(refusal.status != 412, where,
          ": has changed since this job first read it; put the store back, and do not write to it "
          "during a run");
  require(refusal.status != 416, where, ": is truncated; copy the store again");
  require(refusal.status != 301 && !name.ends_with("AuthorizationHeaderMalformed"), address_.url,
          ": the bucket is in another region (", name, "); set AWS_REGION to the bucket's");
  require(refusal.status != 401 && refusal.status != 403 && name.find("Token") == std::string::npos,
          where, ": access was denied (", name, "); check the credentials in ", scheme,
          "_ACCESS_KEY_ID and ", scheme,
          "_SECRET_ACCESS_KEY or in the AWS profile, and their permissions. Without the right to "
          "list the bucket, a wrong path looks the same");
  fail(where, ": the request was refused (", name, "); check the URL and ", scheme,
       "_ENDPOINT_URL");
}

std::string aws_sdk_version() { return Aws::Version::GetVersionString(); }

}  // namespace voxtrain
