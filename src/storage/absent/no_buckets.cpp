// In place of s3/, where the AWS SDK is not installed.
#include "../bucket.hpp"

namespace voxtrain {

std::shared_ptr<Storage> open_bucket(const BucketAddress& address, double /*patience_seconds*/) {
  fail(address.url,
       ": this voxtrain was built without the AWS SDK; build it again with the SDK, or use a "
       "folder on disk");
}

std::string aws_sdk_version() { return {}; }

}  // namespace voxtrain
