#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace voxtrain {

/// Keeps the values used last, up to a total cost, for any number of threads. A value that is
/// dropped lives on for those who hold it.
template <class Key, class Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity) : room_(capacity), capacity_(capacity) {}

  std::shared_ptr<const Value> find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->value;
  }

  void insert(const Key& key, std::shared_ptr<const Value> value, std::size_t cost) {
    std::list<Entry> dropped;  // freed after the lock is let go
    const std::scoped_lock lock(mutex_);
    if (cost > capacity_ || places_.contains(key)) return;
    while (room_ < cost) {
      dropped.splice(dropped.begin(), entries_, std::prev(entries_.end()));
      room_ += dropped.front().cost;
      places_.erase(dropped.front().key);
    }
    room_ -= cost;
    entries_.push_front({key, std::move(value), cost});
    places_.emplace(key, entries_.begin());
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const Value> value;
    std::size_t cost;
  };

  std::mutex mutex_;
  std::size_t room_;
  std::size_t capacity_;
  std::list<Entry> entries_;
  std::unordered_map<Key, typename std::list<Entry>::iterator> places_;
};

}  // namespace voxtrain
