#include "descriptor.hpp"

#include <array>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {

void check_cudnn(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 1024> detail{};
  cudnn().cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  fail(call, " failed: ", cudnn().cudnnGetErrorString(status), ' ', detail.data());
}

CudnnHandle make_cudnn(cudaStream_t stream) {
  cudnnHandle_t raw = nullptr;
  VOXTRAIN_CUDNN(cudnnCreate, &raw);
  CudnnHandle handle(raw);
  VOXTRAIN_CUDNN(cudnnSetStream, raw, stream);
  return handle;
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t kind) : state_(std::make_shared<State>()) {
  cudnnBackendDescriptor_t raw = nullptr;
  VOXTRAIN_CUDNN(cudnnBackendCreateDescriptor, kind, &raw);
  state_->handle = decltype(state_->handle)(raw);
}

Descriptor& Descriptor::set(Name name, const Descriptor& part) {
  return depend_on(part).set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, part.get());
}

Descriptor& Descriptor::depend_on(const Descriptor& other) {
  state_->needs.push_back(other.state_);
  return *this;
}

Descriptor& Descriptor::finalize() {
  VOXTRAIN_CUDNN(cudnnBackendFinalize, get());
  return *this;
}

bool Descriptor::try_finalize() const {
  return cudnn().cudnnBackendFinalize(get()) == CUDNN_STATUS_SUCCESS;
}

std::int64_t Descriptor::count(Name name, Type type) const {
  std::int64_t available = 0;
  VOXTRAIN_CUDNN(cudnnBackendGetAttribute, get(), name, type, 0, &available, nullptr);
  return available;
}

std::string Descriptor::text(Name name) const {
  std::vector<char> letters = values<char>(name, CUDNN_TYPE_CHAR, count(name, CUDNN_TYPE_CHAR));
  letters.push_back('\0');
  return letters.data();
}

std::vector<Descriptor> Descriptor::parts(Name name, cudnnBackendDescriptorType_t kind,
                                          std::int64_t most) const {
  // cuDNN fills in descriptors that the caller has made.
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> raw(most);
  for (cudnnBackendDescriptor_t& entry : raw)
    entry = found.emplace_back(kind).depend_on(*this).get();
  std::int64_t filled = 0;
  if (most > 0)
    VOXTRAIN_CUDNN(cudnnBackendGetAttribute, get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most,
                   &filled, static_cast<void*>(raw.data()));
  found.erase(found.begin() + std::min(filled, most), found.end());
  return found;
}

}  // namespace voxtrain::cuda
