#include "voxtrain/store/group_key.hpp"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "voxtrain/base/handle.hpp"
#include "voxtrain/base/host.hpp"
#include "voxtrain/base/log.hpp"

namespace voxtrain {
namespace {

constexpr const char* key_remedy = "; name a file that you can write in VOXTRAIN_KEY_FILE";

Path key_file() {
  if (const auto named = environment("VOXTRAIN_KEY_FILE").value_or(""); !named.empty())
    return std::filesystem::absolute(named);
  const Path home = environment("HOME").value_or("");
  const Path folder = environment("XDG_CONFIG_HOME").value_or("");
  require(!home.empty() || !folder.empty(), "groups are hashed with a key, and HOME is not set",
          key_remedy);
  return (folder.empty() ? home / ".config" : folder) / "voxtrain" / "key";
}

/// Of two jobs that make it at once, both end up with the first one's.
void make_key(const Path& file) {
  std::array<unsigned char, 32> secret{};
  require(RAND_bytes(secret.data(), secret.size()) == 1, "OpenSSL has no random numbers");
  std::string text;
  for (const unsigned byte : secret) text += concat(std::hex, byte / 16, byte % 16);
  std::error_code ignored;  // making the draft fails next, and says why
  std::filesystem::create_directories(file.parent_path(), ignored);
  std::string draft = file.string() + ".XXXXXX";
  const int raw = ::mkstemp(draft.data());  // for its owner alone
  require(raw >= 0, file.string(), ": the key for groups cannot be made (", system_error_text(),
          ')', key_remedy);
  const Handle<int, ::close> descriptor(raw);
  const bool is_there = ::write(raw, text.data(), text.size()) == std::ssize(text) &&
                        ::fsync(raw) == 0 &&
                        (::link(draft.c_str(), file.c_str()) == 0 || errno == EEXIST);
  const std::string cause = system_error_text();
  remove_quietly(draft);
  require(is_there, file.string(), ": the key for groups cannot be made (", cause, ')', key_remedy);
  note("made ", file.string(),
       ", the key with which groups are hashed; keep it, and share it with those who add to "
       "your stores");
}

}  // namespace

GroupKey GroupKey::of_user() {
  const Path file = key_file();
  if (!std::filesystem::exists(file)) make_key(file);
  std::string secret = trimmed(read_text(file, 4096));
  require(secret.size() >= 32, file.string(),
          ": is too short for a key; restore it, or remove it to have a new one made");
  return GroupKey(std::move(secret));
}

GroupKey GroupKey::of_user(Cluster& cluster) {
  return GroupKey(cluster.from_root([] { return of_user().secret_; }));
}

std::optional<GroupKey> GroupKey::if_any(Cluster& cluster) {
  std::string secret = cluster.from_root([] {
    std::error_code absent;
    return std::filesystem::exists(key_file(), absent) ? of_user().secret_ : "";
  });
  return secret.empty() ? std::nullopt : std::optional(GroupKey(std::move(secret)));
}

std::uint64_t GroupKey::digest_of(const std::string& text) const {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  require(HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
               reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
               nullptr) != nullptr,
          "OpenSSL's HMAC failed");
  std::uint64_t start = 0;
  std::memcpy(&start, digest.data(), sizeof start);
  return start;
}

std::string GroupKey::id() const { return concat(std::hex, digest_of("id")); }

std::uint64_t GroupKey::hash(std::uint64_t plain_hash) const {
  return plain_hash == 0 ? 0 : digest_of(concat(plain_hash)) | 1U;
}

}  // namespace voxtrain
