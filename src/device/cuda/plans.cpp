#include "plans.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <tuple>

#include "voxtrain/base/error.hpp"

namespace voxtrain::cuda {
namespace {

constexpr std::int64_t input_id = 'x';
constexpr std::int64_t filter_id = 'w';
constexpr std::int64_t output_id = 'y';
constexpr std::int64_t alignment = 16;

/// Each direction has its own names for the same six attributes.
struct OperationNames {
  cudnnBackendDescriptorType_t kind;
  Descriptor::Name input, filter, output, convolution, alpha, beta;
};

constexpr std::array<OperationNames, 3> operation_names{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

std::vector<std::int64_t> list_of(const Extent& extent) { return {extent.begin(), extent.end()}; }

/// Dimensions are always listed N, C, D, H, W; only the strides say that channels are last.
Descriptor describe(const Tensor& tensor, std::int64_t batch, std::int64_t id) {
  const std::int64_t channels = tensor.pitch;
  const std::vector<std::int64_t> sides = list_of(tensor.extent);
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           tensor.type == DType::bf16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {batch, channels, sides[0], sides[1], sides[2]})
      .set(CUDNN_ATTR_TENSOR_STRIDES,
           {tensor.voxels() * channels, 1, sides[1] * sides[2] * channels, sides[2] * channels,
            channels})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment)
      .finalize();
}

Descriptor describe(cudnnHandle_t handle, const ConvProblem& problem) {
  const Descriptor convolution =
      Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 3)
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, list_of(problem.padding))
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, list_of(problem.padding))
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, list_of(problem.dilation))
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, list_of(problem.stride))
          .finalize();
  const OperationNames& names = operation_names[static_cast<int>(problem.direction)];
  const bool adds = problem.accumulate && problem.direction != Direction::weight_gradient;
  const Descriptor operation =
      Descriptor(names.kind)
          .set(names.input, describe(problem.input, problem.samples_per_call(), input_id))
          .set(names.filter, describe(problem.packed_filter(), problem.output.pitch, filter_id))
          .set(names.output, describe(problem.output, problem.samples_per_call(), output_id))
          .set(names.convolution, convolution)
          .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
          .set(names.beta, CUDNN_TYPE_FLOAT, adds ? 1.0F : 0.0F)
          .finalize();
  return Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .finalize();
}

/// One of the heuristics' engines with its settings, not yet planned.
struct Suggestion {
  explicit Suggestion(const Descriptor& engine_configuration)
      : configuration(engine_configuration) {
    const Descriptor engine =
        configuration.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
    const auto notes = engine.values<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                  CUDNN_TYPE_NUMERICAL_NOTE,
                                                                  CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    const auto behaviour = engine.values<cudnnBackendBehaviorNote_t>(
        CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    const auto has = [&](cudnnBackendNumericalNote_t note) {
      return std::ranges::count(notes, note) > 0;
    };
    number = engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
    uses_tensor_cores = has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    is_deterministic = !has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
    loses_precision = has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) ||
                      has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
    needs_compiling = std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
  }

  Descriptor configuration;
  std::int64_t number = 0;
  bool uses_tensor_cores = false;
  bool is_deterministic = false;
  bool loses_precision = false;
  bool needs_compiling = false;
  bool is_fallback = false;
};

/// Those whose arithmetic is acceptable, likeliest first.
std::vector<Suggestion> suggestions(const Descriptor& graph, DType type, bool deterministic) {
  std::vector<Suggestion> all;
  for (const auto mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
        .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
    if (!heuristics.try_finalize()) continue;
    const std::int64_t count =
        heuristics.count(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR);
    for (const Descriptor& configuration : heuristics.parts(
             CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
      all.emplace_back(configuration).is_fallback = mode == CUDNN_HEUR_MODE_FALLBACK;
    }
  }
  std::erase_if(all, [&](const Suggestion& one) {
    return one.loses_precision || (type == DType::f32 && one.uses_tensor_cores) ||
           (deterministic && !one.is_deterministic);
  });
  // Compiling takes about a second an engine, and fallback engines can be very slow.
  std::ranges::stable_sort(all, {}, [](const Suggestion& one) {
    return std::tuple(one.needs_compiling, !one.uses_tensor_cores, one.is_fallback);
  });
  return all;
}

/// Nothing if cuDNN declines the engine after all.
std::optional<Plan> plan_for(cudnnHandle_t handle, const Suggestion& suggestion, int place) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, suggestion.configuration);
  if (!plan.try_finalize()) return std::nullopt;
  return Plan{plan,
              {place, suggestion.number},
              static_cast<std::size_t>(plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)),
              suggestion.uses_tensor_cores,
              suggestion.is_deterministic};
}

}  // namespace

std::vector<Plan> find_plans(cudnnHandle_t handle, const ConvProblem& problem,
                             const PlanRules& rules) {
  const std::vector<Suggestion> all =
      suggestions(describe(handle, problem), problem.input.type, rules.deterministic);
  if (const auto& name = rules.remembered; name && name->place >= 0 &&
                                           name->place < std::ssize(all) &&
                                           all[name->place].number == name->number) {
    const auto plan = plan_for(handle, all[name->place], name->place);
    if (plan && plan->workspace_bytes <= rules.workspace_cap) return {*plan};
  }

  std::vector<Plan> plans;
  std::set<std::int64_t> numbers;
  std::optional<Plan> leanest;
  for (int place = 0; place < std::ssize(all) && plans.size() < rules.most; ++place) {
    const Suggestion& suggestion = all[place];
    if (rules.needs_tensor_cores && !suggestion.uses_tensor_cores) continue;
    if (!plans.empty() && suggestion.needs_compiling) break;
    // Suggestions are often one engine with many settings, which would share a fault.
    const bool is_spare = !plans.empty() && (rules.deterministic || suggestion.is_fallback);
    if (is_spare && (numbers.size() >= 3 || numbers.contains(suggestion.number))) continue;
    auto plan = plan_for(handle, suggestion, place);
    if (!plan) continue;
    if (!leanest || plan->workspace_bytes < leanest->workspace_bytes) leanest = plan;
    if (plan->workspace_bytes > rules.workspace_cap) continue;
    plan->is_spare = is_spare;
    plans.push_back(*plan);
    numbers.insert(suggestion.number);
  }
  if (plans.empty() && leanest) plans.push_back(*leanest);
  return plans;
}

Descriptor bind_operands(void* input, void* filter, void* output, void* workspace) {
  // cuDNN takes the declared alignment on trust.
  for (const void* pointer : {input, filter, output, workspace})
    require(reinterpret_cast<std::uintptr_t>(pointer) % alignment == 0,
            "a convolution's operand is misaligned");
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {input_id, filter_id, output_id})
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
           std::vector{input, filter, output})
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
      .finalize();
}

}  // namespace voxtrain::cuda
