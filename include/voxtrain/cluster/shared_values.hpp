// Sends plain structs of numbers, strings, paths and containers between ranks. Their fields are
// found by the compiler, so none can be forgotten; none may be a pointer or a view.
#pragma once

#include <boost/pfr/core.hpp>
#include <ranges>

#include "voxtrain/cluster/cluster.hpp"

namespace voxtrain {

namespace flat {

template <class Value>
void put(std::string& bytes, const Value& value) {
  if constexpr (std::is_trivially_copyable_v<Value>) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_same_v<Value, Path>) {
    put(bytes, value.native());
  } else if constexpr (requires { value.has_value(); }) {
    put(bytes, value.has_value());
    if (value) put(bytes, *value);
  } else if constexpr (requires { value.second; }) {
    put(bytes, value.first);
    put(bytes, value.second);
  } else if constexpr (std::ranges::range<Value>) {
    put(bytes, value.size());
    for (const auto& item : value) put(bytes, item);
  } else {
    boost::pfr::for_each_field(value, [&](const auto& field) { put(bytes, field); });
  }
}

template <class Value>
Value take(std::string_view& bytes) {
  Value value{};
  if constexpr (std::is_trivially_copyable_v<Value>) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  } else if constexpr (std::is_same_v<Value, Path>) {
    value = take<std::string>(bytes);
  } else if constexpr (requires { value.has_value(); }) {
    if (take<bool>(bytes)) value = take<typename Value::value_type>(bytes);
  } else if constexpr (requires { value.second; }) {
    return {take<std::remove_const_t<decltype(value.first)>>(bytes),
            take<decltype(value.second)>(bytes)};
  } else if constexpr (std::ranges::range<Value>) {
    for (auto left = take<std::size_t>(bytes); left > 0; --left)
      value.insert(value.end(), take<typename Value::value_type>(bytes));
  } else {
    boost::pfr::for_each_field(value,
                               [&]<class Field>(Field& field) { field = take<Field>(bytes); });
  }
  return value;
}

}  // namespace flat

/// Like `Cluster::from_root`.
template <class Work>
auto value_from_root(Cluster& cluster, const Work& work) {
  const std::string bytes = cluster.from_root([&] {
    std::string own;
    flat::put(own, work());
    return own;
  });
  std::string_view rest = bytes;
  return flat::take<decltype(work())>(rest);
}

/// Like `Cluster::gather`.
template <class Value>
std::vector<Value> gather_values(Cluster& cluster, const std::vector<Value>& mine) {
  std::string own;
  for (const Value& value : mine) flat::put(own, value);
  std::vector<Value> all;
  // Not as texts, which cannot hold a zero byte.
  const std::vector<char> bytes = cluster.gather(std::vector<char>(own.begin(), own.end()));
  for (std::string_view rest(bytes.data(), bytes.size()); !rest.empty();)
    all.push_back(flat::take<Value>(rest));
  return all;
}

}  // namespace voxtrain
