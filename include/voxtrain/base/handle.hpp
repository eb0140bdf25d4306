#pragma once

#include <utility>

namespace voxtrain {

/// Owns a C library's handle and gives it to `release` at the end of its life.
template <class Raw, auto release>
class Handle {
 public:
  Handle() = default;
  explicit Handle(Raw raw) : raw_(std::move(raw)), owned_(true) {}
  Handle(Handle&& other) noexcept : raw_(other.raw_), owned_(std::exchange(other.owned_, false)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(raw_, other.raw_);
    std::swap(owned_, other.owned_);
    return *this;
  }
  ~Handle() {
    if (owned_) static_cast<void>(release(raw_));
  }

  [[nodiscard]] Raw get() const { return raw_; }
  explicit operator bool() const { return owned_; }

  /// For a caller that must see the result of releasing, as of a file it wrote.
  [[nodiscard]] Raw disown() {
    owned_ = false;
    return raw_;
  }

 private:
  Raw raw_{};
  bool owned_ = false;
};

}  // namespace voxtrain
