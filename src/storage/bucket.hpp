#pragma once

#include "voxtrain/storage/storage.hpp"

namespace voxtrain {

struct BucketAddress {
  std::string url;
  bool is_google = false;
  std::string bucket;
  std::string prefix;  ///< empty, or ending in '/'
};

std::shared_ptr<Storage> open_bucket(const BucketAddress& address, double patience_seconds);

}  // namespace voxtrain
