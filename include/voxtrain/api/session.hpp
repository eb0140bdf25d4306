// The library under the command line. All ranks make a call that takes a session, with the same
// arguments. A `SharedError` or a `UsageError` is thrown on all of them, and the job may go on.
// After any other error, the other ranks are waiting, and `Cluster::abort` must end them.
#pragma once

#include "voxtrain/base/log_sink.hpp"
#include "voxtrain/base/stopping.hpp"
#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain::api {

/// Needs an `MpiSession`. A process has one at a time.
class Session {
 public:
  /// Rank 0 logs; with folds side by side, so does the first rank of each. When any rank's token is
  /// stopped, training and prediction pause on all, and a new session can take them on.
  explicit Session(LogSink log = {}, std::stop_token stop = {})
      : log_(std::move(log), cluster.is_root()), stop_(std::move(stop)) {}

  Cluster cluster;

 private:
  LogScope log_;
  StopScope stop_;
};

}  // namespace voxtrain::api
