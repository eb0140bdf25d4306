// The real cuDNN describes, suggests and plans, for a card given as JSON. Only its handle and its
// execution are replaced, and what is executed is read from the plan's own account of itself.
#include <cudnn.h>

#include <map>
#include <nlohmann/json.hpp>

#include "convolve.hpp"
#include "harness.hpp"
#include "voxtrain/base/error.hpp"
#include "voxtrain/base/files.hpp"
#include "voxtrain/base/host.hpp"

extern "C" void* __real_dlsym(
    void* library,
    const char* name);  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

struct cudnnContext {  // NOLINT(readability-identifier-naming)
  cudaStream_t stream = nullptr;
};

namespace voxtrain::harness {
namespace {

using Raw = cudnnBackendDescriptor_t;

void* loaded_cudnn = nullptr;
#define REAL(function) \
  reinterpret_cast<decltype(&(function))>(__real_dlsym(loaded_cudnn, #function))

/// cuDNN does not give these back.
struct VariantPack {
  std::vector<std::int64_t> ids;
  std::vector<void*> pointers;
  void* workspace = nullptr;
};

struct Plan {
  HostConvolution convolution;
  std::array<std::int64_t, 3> ids{};
  std::int64_t engine = 0;
  std::int64_t workspace_bytes = 0;
};

std::map<Raw, VariantPack> packs;
std::map<Raw, Plan> plans;

cudnnStatus_t load_profile(Raw properties) {
  const std::string json =
      read_text(concat(environment("HARNESS_PROFILES").value_or(VOXTRAIN_PROFILES), '/',
                       settings().profile, ".json"));
  return REAL(cudnnBackendSetAttribute)(properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                        CUDNN_TYPE_CHAR, std::ssize(json), json.data());
}

cudnnStatus_t set_card(Raw descriptor, cudnnBackendAttributeName_t name) {
  static std::map<std::string, Raw> cards;
  Raw& card = cards[settings().profile];
  require(card != nullptr ||
              (REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &card) ==
                   CUDNN_STATUS_SUCCESS &&
               load_profile(card) == CUDNN_STATUS_SUCCESS &&
               REAL(cudnnBackendFinalize)(card) == CUDNN_STATUS_SUCCESS),
          "cuDNN does not take the profile ", settings().profile);
  return REAL(cudnnBackendSetAttribute)(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                        static_cast<const void*>(&card));
}

cudnnStatus_t set_attribute(Raw descriptor, cudnnBackendAttributeName_t name,
                            cudnnBackendAttributeType_t type, std::int64_t count,
                            const void* values) {
  const auto* pointers = static_cast<void* const*>(values);
  const auto* integers = static_cast<const std::int64_t*>(values);
  switch (name) {
    case CUDNN_ATTR_OPERATIONGRAPH_HANDLE:
      return CUDNN_STATUS_SUCCESS;
    case CUDNN_ATTR_EXECUTION_PLAN_HANDLE:
      return set_card(descriptor, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
    case CUDNN_ATTR_DEVICEPROP_DEVICE_ID:
      return load_profile(descriptor);
    case CUDNN_ATTR_ENGINEHEUR_MODE:
      if (const auto status = set_card(descriptor, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
          status != CUDNN_STATUS_SUCCESS)
        return status;
      break;
    case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS:
      packs[descriptor].ids.assign(integers, integers + count);
      break;
    case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
      packs[descriptor].pointers.assign(pointers, pointers + count);
      break;
    case CUDNN_ATTR_VARIANT_PACK_WORKSPACE:
      packs[descriptor].workspace = *pointers;
      break;
    default:
      break;
  }
  return REAL(cudnnBackendSetAttribute)(descriptor, name, type, count, values);
}

cudnnStatus_t destroy_descriptor(Raw descriptor) {
  packs.erase(descriptor);
  plans.erase(descriptor);
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

Plan read_plan(Raw descriptor) {
  Plan plan;
  std::string text(1 << 16, '\0');
  std::int64_t count = 0;
  require(REAL(cudnnBackendGetAttribute)(descriptor, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION,
                                         CUDNN_TYPE_CHAR, std::ssize(text), &count,
                                         text.data()) == CUDNN_STATUS_SUCCESS &&
              REAL(cudnnBackendGetAttribute)(descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                                             CUDNN_TYPE_INT64, 1, &count,
                                             &plan.workspace_bytes) == CUDNN_STATUS_SUCCESS,
          "the descriptor is not a finished plan");
  const auto json = nlohmann::json::parse(text.substr(0, text.find('\0')));
  const auto& graph = json.at("operationGraph");
  const auto& node = graph.at("nodes").at(0);
  require(node.at("mode") == "CUDNN_CROSS_CORRELATION" && node.at("mathPrec") == "CUDNN_DATA_FLOAT",
          "the harness does not model ", node.dump());
  plan.engine = json.at("engine").at("engineId");
  plan.convolution = {.padding = node.at("pad"),
                      .stride = node.at("stride"),
                      .dilation = node.at("dilation"),
                      .alpha = node.at("alpha"),
                      .beta = node.at("beta")};

  const std::array<std::string, 3> roles{"X", "W", "Y"};
  plan.convolution.result = 2;
  for (std::size_t role = 0; role < roles.size(); ++role) {
    const bool is_gradient = node.contains('d' + roles[role]);
    if (is_gradient && role < 2) plan.convolution.result = role;
    const std::string name = node.at(is_gradient ? 'd' + roles[role] : roles[role]);
    plan.ids[role] = std::stoll(name);
    for (const auto& tensor : graph.at("tensors")) {
      if (tensor.at("name") != name) continue;
      plan.convolution.tensors[role] = {.is_bf16 = tensor.at("dataType") == "CUDNN_DATA_BFLOAT16",
                                        .dims = tensor.at("dim"),
                                        .strides = tensor.at("stride"),
                                        .alignment = tensor.at("ptrAlignment")};
    }
  }
  return plan;
}

cudnnStatus_t refuse_execution(const std::string& what) {
  violate(what);
  return CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t execute(cudnnHandle_t handle, Raw plan_descriptor, Raw pack_descriptor) {
  if (!plans.contains(plan_descriptor)) plans[plan_descriptor] = read_plan(plan_descriptor);
  Plan plan = plans[plan_descriptor];
  const VariantPack& pack = packs.at(pack_descriptor);
  auto& tensors = plan.convolution.tensors;
  for (std::size_t role = 0; role < tensors.size(); ++role) {
    if (std::ranges::count(pack.ids, plan.ids[role]) != 1 ||
        std::ranges::count(plan.ids, plan.ids[role]) != 1)
      return refuse_execution("a tensor id that is missing or repeated");
    HostTensor& tensor = tensors[role];
    tensor.data = pack.pointers.at(std::ranges::find(pack.ids, plan.ids[role]) - pack.ids.begin());
    if (reinterpret_cast<std::uintptr_t>(tensor.data) % tensor.alignment != 0)
      return refuse_execution("a misaligned operand");
    if (!is_device_memory(tensor.data, tensor.bytes()))
      return refuse_execution("an operand outside device memory");
    if (!tensor.is_packed_channels_last())
      return refuse_execution("an operand that is not packed and channels-last");
  }
  if (tensors[1].dims[1] != tensors[0].dims[1]) return refuse_execution("a grouped convolution");
  if (plan.workspace_bytes > 0 && !is_device_memory(pack.workspace, plan.workspace_bytes))
    return refuse_execution("too small a workspace");

  const bool is_broken = plan.engine == settings().broken_engine;
  if (is_broken) plan.convolution.alpha *= 1.1F;
  plan.convolution.stops_short = settings().engines_stop_short;
  plan.convolution.uses_tf32 = settings().engines_use_tf32;
  ++counts().kernels;
  ++counts().convolutions;
  const cudaError_t status = enqueue(handle->stream, [plan, pack, is_broken] {
    const std::size_t traffic = counts().traffic;  // poisoning is none of the engine's
    std::fill_n(static_cast<char*>(pack.workspace), plan.workspace_bytes, '\xff');
    counts().traffic = traffic;
    plan.convolution.run();
    const auto outputs = static_cast<double>(plan.convolution.tensors[2].dims[1]);
    advance_clock(is_broken ? 1e-4 : 1e-3 / (settings().wide_engines_are_quick ? outputs : 1));
  });
  return status == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}

cudnnStatus_t create(cudnnHandle_t* handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t destroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t set_stream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

void* cudnn_symbol(const std::string& name, void* real, void* loaded) {
  loaded_cudnn = loaded;
  const std::map<std::string, void*> ours{
      STAND_IN(cudnnCreate, create),
      STAND_IN(cudnnDestroy, destroy),
      STAND_IN(cudnnSetStream, set_stream),
      STAND_IN(cudnnBackendSetAttribute, set_attribute),
      STAND_IN(cudnnBackendDestroyDescriptor, destroy_descriptor),
      STAND_IN(cudnnBackendExecute, execute)};
  return real != nullptr && ours.contains(name) ? ours.at(name) : real;
}

}  // namespace voxtrain::harness
