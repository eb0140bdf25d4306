// cuDNN's backend API, checked and owned.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "libraries.hpp"
#include "runtime.hpp"

namespace voxtrain::cuda {

void check_cudnn(cudnnStatus_t status, const char* call);
#define VOXTRAIN_CUDNN(function, ...) \
  ::voxtrain::cuda::check_cudnn(::voxtrain::cuda::cudnn().function(__VA_ARGS__), #function)

inline cudnnStatus_t destroy_cudnn(cudnnHandle_t handle) { return cudnn().cudnnDestroy(handle); }
using CudnnHandle = Owned<cudnnHandle_t, destroy_cudnn>;

CudnnHandle make_cudnn(cudaStream_t stream);

/// Copies share the descriptor. It keeps alive those that it was given, which cuDNN may point to.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit Descriptor(cudnnBackendDescriptorType_t kind);

  template <class Value>
  Descriptor& set(Name name, Type type, const std::vector<Value>& values) {
    VOXTRAIN_CUDNN(cudnnBackendSetAttribute, get(), name, type, std::ssize(values),
                   static_cast<const void*>(values.data()));
    return *this;
  }

  template <class Value>
  Descriptor& set(Name name, Type type, Value value) {
    return set(name, type, std::vector<Value>{value});
  }

  Descriptor& set(Name name, const std::vector<std::int64_t>& values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Descriptor& set(Name name, std::int64_t value) { return set(name, CUDNN_TYPE_INT64, value); }
  Descriptor& set(Name name, const Descriptor& part);
  Descriptor& depend_on(const Descriptor& other);

  Descriptor& finalize();
  /// For what cuDNN may decline.
  [[nodiscard]] bool try_finalize() const;

  /// Up to `most` values.
  template <class Value>
  [[nodiscard]] std::vector<Value> values(Name name, Type type, std::int64_t most) const {
    std::vector<Value> found(most);
    std::int64_t count = 0;
    VOXTRAIN_CUDNN(cudnnBackendGetAttribute, get(), name, type, most, &count, found.data());
    found.resize(std::min(count, most));
    return found;
  }

  [[nodiscard]] std::int64_t count(Name name, Type type) const;
  [[nodiscard]] std::int64_t integer(Name name) const {
    return values<std::int64_t>(name, CUDNN_TYPE_INT64, 1).at(0);
  }
  [[nodiscard]] std::string text(Name name) const;
  [[nodiscard]] std::vector<Descriptor> parts(Name name, cudnnBackendDescriptorType_t kind,
                                              std::int64_t most) const;

  [[nodiscard]] cudnnBackendDescriptor_t get() const { return state_->handle.get(); }

 private:
  static cudnnStatus_t destroy(cudnnBackendDescriptor_t raw) {
    return cudnn().cudnnBackendDestroyDescriptor(raw);
  }

  struct State {
    std::vector<std::shared_ptr<State>> needs;
    Handle<cudnnBackendDescriptor_t, destroy> handle;
  };
  std::shared_ptr<State> state_;
};

}  // namespace voxtrain::cuda
