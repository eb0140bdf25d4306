#pragma once

#include <string>

#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

/// A patient's id is short, so its plain hash could be found by trying them all. This secret is
/// hashed in with it, and is in no store, model or report.
class GroupKey {
 public:
  /// From $VOXTRAIN_KEY_FILE, or the user's configuration folder. It is made if it is not there.
  static GroupKey of_user();
  /// Collective. Rank 0's.
  static GroupKey of_user(Cluster& cluster);
  /// The same, but none is made.
  static std::optional<GroupKey> if_any(Cluster& cluster);

  /// Tells keys apart, and says nothing of them.
  [[nodiscard]] std::string id() const;
  /// 0, which stands for no group, stays 0.
  [[nodiscard]] std::uint64_t hash(std::uint64_t plain_hash) const;

 private:
  explicit GroupKey(std::string secret) : secret_(std::move(secret)) {}
  [[nodiscard]] std::uint64_t digest_of(const std::string& text) const;

  std::string secret_;
};

}  // namespace voxtrain
